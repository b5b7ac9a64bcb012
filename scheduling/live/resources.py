"""Where the API server serves each kind that is read."""

from __future__ import annotations

from datetime import datetime

from scheduling.objects.config import Listing
from scheduling.objects.kinds import RESOURCES
from scheduling.objects.meta import Object, ObjectMeta


def api_version(kind: type[Object]) -> str:
    return f"{kind.GROUPS[0]}/v1".lstrip("/")


def plural(kind: type[Object]) -> str:
    name = kind.__name__.lower()
    return f"{name[:-1]}ies" if name.endswith("y") else f"{name}es" if name.endswith("s") else f"{name}s"


def path(kind: type[Object], namespace: str = "") -> str:
    within = f"/namespaces/{namespace}" if namespace else ""
    return f"/{'apis' if kind.GROUPS[0] else 'api'}/{api_version(kind)}{within}/{plural(kind)}"


def qualified(kind: type[Object]) -> str:
    """As RBAC errors and kubectl name it."""
    return f"{plural(kind)}.{kind.GROUPS[0]}".rstrip(".")


def listing(unlisted: dict[str, str], taken: datetime | None = None) -> Listing:
    listed = tuple(kind.__name__ for kind in RESOURCES if kind.__name__ not in unlisted)
    return Listing(
        "unpend/v1", ObjectMeta(creation_timestamp=taken), listed=listed, unlisted=dict(sorted(unlisted.items()))
    )
