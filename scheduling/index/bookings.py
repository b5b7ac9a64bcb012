"""What pods that were placed in an overlay have taken, beyond their node's resources."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from scheduling.objects.devices import ResourceClaim
from scheduling.objects.storage import PersistentVolumeClaim


@dataclass(frozen=True)
class Bookings:
    """Claims by key, as they stand after binding or allocation."""

    claims: Mapping[str, PersistentVolumeClaim] = field(default_factory=dict)
    resource_claims: Mapping[str, ResourceClaim] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.claims or self.resource_claims)

    def __or__(self, more: Bookings) -> Bookings:
        return (
            Bookings({**self.claims, **more.claims}, {**self.resource_claims, **more.resource_claims}) if more else self
        )
