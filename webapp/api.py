"""The JSON API under /api/v1. Every error is `{"error": "..."}`."""

from __future__ import annotations

from django.http import Http404, HttpRequest, HttpResponse
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError

from scheduling.errors import InputError
from webapp.clusters.api import router as clusters
from webapp.sharing.api import router as sharing
from webapp.simulations.api import router as simulations
from webapp.snapshots.api import router as snapshots

api = NinjaAPI(title="Unpend", version="1", docs_url=None)
api.add_router("snapshots", snapshots)
api.add_router("snapshots", sharing)
api.add_router("", simulations)
api.add_router("clusters", clusters)


def _describe(error: Exception) -> tuple[int, str]:
    match error:
        case HttpError():
            return error.status_code, str(error)
        case ValidationError():
            return 400, "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors)
        case InputError():
            return 400, str(error)
    return 404, str(error) or "Not found."


def _answer(request: HttpRequest, error: Exception | type[Exception]) -> HttpResponse:
    assert isinstance(error, Exception)
    status, message = _describe(error)
    return api.create_response(request, {"error": message}, status=status)


for _kind in (HttpError, ValidationError, InputError, Http404):
    api.add_exception_handler(_kind, _answer)
