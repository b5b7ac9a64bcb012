"""Logs without secrets."""

from __future__ import annotations

import logging
import re

# A link's token (also as a sign-in's `next`), an API token, any bearer token, a password in a URL, an OIDC code.
_SECRETS = re.compile(r"(/s/|/s%2F|\bunpend_(?=[\w-]{40})|[Bb]earer |[?&]code=)[\w.~+=-]+|(://[^/:@\s]*:)[^@\s]+(?=@)")


class Discreet(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _SECRETS.sub(lambda match: f"{match[1] or match[2]}…", super().format(record))
