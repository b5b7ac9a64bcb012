"""All the records of one cluster."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from functools import cached_property
from typing import TypeVar, cast

from scheduling.objects.events import Event
from scheduling.objects.meta import Object
from scheduling.objects.node import Node
from scheduling.objects.pod import Pod

T = TypeVar("T", bound=Object)
LONG_AGO = datetime.min.replace(tzinfo=UTC)


def _age_order(record: Object) -> tuple[datetime, int, str]:
    """A recreated object is newer by its creation; two copies of one differ in resource version."""
    meta = record.metadata
    return meta.creation_timestamp or LONG_AGO, len(meta.resource_version), meta.resource_version


class Inventory:
    """Records by kind and key. Of the same object given twice, the newer counts."""

    def __init__(self, records: Iterable[Object] = (), warnings: Iterable[str] = ()) -> None:
        self._kinds: dict[type[Object], dict[str, Object]] = {}
        for record in records:
            known = self._kinds.setdefault(type(record), {})
            earlier = known.setdefault(record.key, record)
            if earlier is not record and _age_order(record) >= _age_order(earlier):
                known[record.key] = record
        self.warnings = list(warnings)

    def of(self, kind: type[T]) -> Mapping[str, T]:
        return cast("Mapping[str, T]", self._kinds.get(kind, {}))

    def lacks(self, kind: type[Object]) -> bool:
        """For a kind that an object refers to: whether it was left out of the input altogether."""
        return not self._kinds.get(kind)

    def __iter__(self) -> Iterator[Object]:
        for records in self._kinds.values():
            yield from records.values()

    def __len__(self) -> int:
        return sum(map(len, self._kinds.values()))

    @cached_property
    def now(self) -> datetime | None:
        """The newest time on record. A snapshot may be read weeks later, so the clock says nothing."""
        times = {record.metadata.creation_timestamp for record in self}
        times.update(event.time for event in self.of(Event).values())
        times.update(each.last_transition_time for pod in self.of(Pod).values() for each in pod.status.conditions)
        for node in self.of(Node).values():
            for condition in node.status.conditions:
                times.update((condition.last_heartbeat_time, condition.last_transition_time))
        return max(filter(None, times), default=None)

    @cached_property
    def _events(self) -> dict[tuple[str, str], list[Event]]:
        found: dict[tuple[str, str], list[Event]] = {}
        for event in sorted(self.of(Event).values(), key=lambda event: event.time or LONG_AGO):
            found.setdefault((event.subject.kind, event.subject.key), []).append(event)
        return found

    def events_of(self, record: Object) -> list[Event]:
        """Oldest first, without those of an earlier object of the same name."""
        uid = record.metadata.uid
        events = self._events.get((record.kind, record.key), [])
        return [event for event in events if not uid or event.subject.uid in ("", uid, record.name)]

    def recorded_message(self, pod: Pod) -> str | None:
        """What the cluster's scheduler last wrote about the pod."""
        condition = pod.condition("PodScheduled")
        if condition and condition.status != "True" and condition.message:
            return condition.message
        return next((e.text for e in reversed(self.events_of(pod)) if e.reason == "FailedScheduling"), None)
