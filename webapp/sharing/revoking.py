"""Ending links."""

from __future__ import annotations

from webapp import push
from webapp.sharing.models import LinkQuerySet


def revoke(links: LinkQuerySet) -> int:
    """Pages that are open under them are told, and close."""
    groups = [each.group for each in links]
    links.delete()
    for group in groups:
        push.changed(group)
    return len(groups)
