"""Where the rule is asked: before a page, an API operation or a socket."""

from __future__ import annotations

import io
from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from django.conf import settings
from django.contrib.auth import get_user
from django.contrib.auth.views import redirect_to_login
from django.contrib.sessions.backends.db import SessionStore
from django.core.handlers.asgi import ASGIRequest
from django.http import Http404, HttpRequest, HttpResponseBase
from django.shortcuts import render
from django_htmx.http import HttpResponseClientRefresh
from ninja.security import HttpBearer

from webapp.accounts.access import Denied, Grant, Right, Visitor, admit, visitor_of
from webapp.snapshots.models import Snapshot

View = Callable[..., HttpResponseBase]
# What names a snapshot in an address. A view finds the snapshot itself on the request.
NAMES = ("snapshot_id", "token")


def granted(request: HttpRequest) -> Grant:
    return cast("Grant", vars(request)["grant"])


def subject(request: HttpRequest) -> Snapshot:
    """The snapshot that the request was admitted to."""
    snapshot = granted(request).snapshot
    assert snapshot is not None
    return snapshot


def _refusal(request: HttpRequest, denied: Denied, is_link: bool) -> HttpResponseBase:
    if denied.status == 401:
        return (
            HttpResponseClientRefresh()
            if "HX-Request" in request.headers
            else redirect_to_login(request.get_full_path())
        )
    if denied.status == 404 and not is_link:
        raise Http404(str(denied))
    return render(request, "sharing/gone.html" if is_link else "403.html", {"exception": denied}, status=denied.status)


def needs(right: Right) -> Callable[[View], View]:
    def gate(view: View) -> View:
        @wraps(view)
        def gated(request: HttpRequest, **address: Any) -> HttpResponseBase:
            try:
                vars(request)["grant"] = admit(right, visitor_of(request), address)
            except Denied as denied:
                return _refusal(request, denied, "token" in address)
            return view(request, **{name: value for name, value in address.items() if name not in NAMES})

        vars(gated)["right"] = right
        return gated

    return gate


class Bearer(HttpBearer):
    """The API takes no cookie, so no other site can call it in a user's name."""

    def __init__(self, right: Right) -> None:
        self.right = right
        super().__init__()

    def __call__(self, request: HttpRequest) -> Grant:
        return self.authenticate(request, "")

    def authenticate(self, request: HttpRequest, token: str) -> Grant:
        assert request.resolver_match is not None
        grant = vars(request)["grant"] = admit(
            self.right, visitor_of(request, by_token_only=True), request.resolver_match.kwargs
        )
        return grant


def visitor_at(scope: dict[str, Any]) -> Visitor:
    """For a socket, or a request whose body is yet to come. The session is read anew each time."""
    request = ASGIRequest(scope | {"method": "GET"}, io.BytesIO())
    request.session = SessionStore(request.COOKIES.get(settings.SESSION_COOKIE_NAME))
    request.user = get_user(request)
    return visitor_of(request)
