"""Keeps other web sites out: the Host and Origin checks, and the headers on every response."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

from channels.security.websocket import WebsocketDenier
from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.http.request import split_domain_port, validate_host

from scheduling.sources import limits

Application = Callable[..., Awaitable[None]]

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def is_foreign(headers: Mapping[str, str]) -> bool:
    """Browsers say which site a request comes from, and pages cannot forge that. Scripts say nothing, and pass."""
    if headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        return True
    try:
        return "origin" in headers and urlsplit(headers["origin"]).netloc.lower() != headers.get("host", "?").lower()
    except ValueError:
        return True


def _refusal(status: int, reason: str) -> HttpResponse:
    return JsonResponse({"error": reason}, status=status)


class GuardMiddleware:
    """Stands in for CSRF tokens, which would shut out curl."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self._refuse(request) or self.get_response(request)
        response.headers["Content-Security-Policy"] = POLICY
        response.headers["X-Robots-Tag"] = "noindex, nofollow"
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    def _refuse(self, request: HttpRequest) -> HttpResponse | None:
        try:
            request.get_host()
        except DisallowedHost:
            return _refusal(
                400, "Unpend does not answer to this host name. To allow it, add it to UNPEND_ALLOWED_HOSTS."
            )
        if request.method not in ("GET", "HEAD", "OPTIONS") and is_foreign(request.headers):
            return _refusal(403, "Another site may not make changes here.")
        return None


def _headers(scope: Mapping[str, Any]) -> dict[str, str]:
    return {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}


def guard_sockets(inner: Application) -> Application:
    """Channels' own validator ignores the port, so any page on localhost would pass it."""

    async def application(scope: dict[str, Any], receive: Any, send: Any) -> None:
        headers = _headers(scope)
        known = validate_host(split_domain_port(headers.get("host", ""))[0], settings.ALLOWED_HOSTS)
        chosen: Application = inner if known and not is_foreign(headers) else WebsocketDenier.as_asgi()
        await chosen(scope, receive, send)

    return application


def limit_bodies(inner: Application) -> Application:
    """Django spools a whole body to disk before any middleware runs, so its size is checked out here."""

    async def application(scope: dict[str, Any], receive: Any, send: Any) -> None:
        most, stated = limits.UPLOAD_SIZE.value * limits.MEGABYTE, _headers(scope).get("content-length", "")
        received = 0

        async def refuse() -> dict[str, Any]:
            response = _refusal(413, f"The upload was refused: {limits.UPLOAD_SIZE.refusal}")
            await send(
                {"type": "http.response.start", "status": 413, "headers": [(b"content-type", b"application/json")]}
            )
            await send({"type": "http.response.body", "body": response.content})
            return {"type": "http.disconnect"}

        async def counted() -> dict[str, Any]:
            nonlocal received
            if stated.isdecimal() and int(stated) > most:
                return await refuse()
            message: dict[str, Any] = await receive()
            received += len(message.get("body", b""))
            return await refuse() if received > most else message

        await inner(scope, counted, send)

    return application
