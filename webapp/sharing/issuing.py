"""Making a link."""

from __future__ import annotations

from datetime import timedelta

from django.utils import timezone

from webapp.accounts.access import Denied, Visitor
from webapp.accounts.models import Policy
from webapp.explorer.scope import Scope
from webapp.sharing.models import Link
from webapp.snapshots import copies


def issue(
    scope: Scope, visitor: Visitor, pod: str, hours: float, *, is_open: bool, anonymise: bool, view: str = ""
) -> Link:
    """`pod` is the only one that it opens, if any. `view` is what the sender has open."""
    if is_open and not Policy.has_open_links():
        raise Denied(403, "An administrator has forbidden links for anyone. Make one for signed-in users.")
    pod = pod and scope.pod(pod).key
    if anonymise:
        (snapshot, pod), view = copies.anonymised(scope.with_cluster.snapshot, visitor.user, pod), ""
    else:
        snapshot = copies.frozen(scope.snapshot, visitor.user)
    expires = timezone.now() + timedelta(hours=hours)
    return Link.objects.create(
        snapshot=snapshot, owner=visitor.user, is_open=is_open, pod=pod, view=view, expires=expires
    )
