"""A page as a file to take elsewhere."""

from __future__ import annotations

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from scheduling.report.document import FORMATS, Document


def attachment(name: str, content_type: str, content: str | bytes) -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, name) or ""}
    return HttpResponse(content, f"{content_type}; charset=utf-8", headers=headers)


def exported(request: HttpRequest, title: str, document: Callable[[], Document]) -> HttpResponse | None:
    """If the address asks for one."""
    if (form := FORMATS.get(request.GET.get("export", ""))) is None:
        return None
    return attachment(f"{slugify(title)[:80] or 'unpend'}.{form.suffix}", form.content_type, form.write(document()))
