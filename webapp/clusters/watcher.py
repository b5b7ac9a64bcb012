"""Watches one cluster into the database, in rounds: hear what has changed, examine, write once, tell the pages."""

from __future__ import annotations

import gc
import threading
import time
from collections.abc import Sequence
from datetime import datetime
from itertools import islice

import msgspec
from django.utils import timezone

from scheduling.engine.scheduler import Scheduler
from scheduling.live.connection import Connection
from scheduling.live.examiner import Examiner
from scheduling.live.mirror import Mirror
from scheduling.live.target import Target
from scheduling.objects import events, pod
from scheduling.objects.meta import Object
from webapp import push
from webapp.clusters import current
from webapp.clusters.chronicle import Chronicle, forget_old
from webapp.clusters.lease import Lease
from webapp.clusters.models import BEING_LISTED, Cluster, Record
from webapp.clusters.row_mirror import RowMirror
from webapp.snapshots import rows
from webapp.snapshots.models import Event, Node, Pod, Snapshot
from webapp.snapshots.tasks import MIRROR_BATCH

HEARTBEAT_SECONDS = 1.0
SWEEP_SECONDS, COLLECT_SECONDS = 120, 20
# The least time between rounds, which turns a burst into one write. An urgent change waits only for the second.
ROUND_SECONDS, URGENT_ROUND_SECONDS = 0.3, 0.1


class Watcher:
    def __init__(self, target: Target, lease: Lease, overlay: Sequence[Object] = ()) -> None:
        cluster = Cluster.objects.select_related("snapshot").get(pk=lease.cluster_id)
        self._lease, self._snapshot, self._revision = lease, cluster.snapshot, cluster.revision
        self._chronicle = Chronicle(cluster.pk)
        self._examiner = Examiner(self._chronicle.followed, self._chronicle.fitting)
        self._nodes, self._pods, self._events = (
            RowMirror(Node, self._snapshot),
            RowMirror(Pod, self._snapshot),
            RowMirror(Event, self._snapshot),
        )
        self._scheduler: Scheduler | None = None
        self._states: dict[str, rows.NodeState] = {}
        # Objects whose record is yet to be stored, and pods and events whose row is.
        self._unstored: set[tuple[type[Object], str]] = set()
        self._unlisted: dict[tuple[type[Object], str], None] = {}
        self._fault, self._beat, self._is_filled = cluster.fault, 0.0, False
        self._lag, self._collected = 0.0, time.monotonic()
        self._swept = time.monotonic(), cluster.revision
        self._mirror = Mirror(Connection(target), current.stored(cluster.pk), overlay)

    def run(self, stop: threading.Event) -> None:
        started = 0.0
        try:
            while not stop.is_set():
                is_busy = self._unlisted or self._examiner.has_stragglers or any(self._examiner.due(timezone.now()))
                patience = 0 if is_busy and self._scheduler else HEARTBEAT_SECONDS
                changes = self._mirror.take(patience, 0 if self._unlisted else started + ROUND_SECONDS)
                started = time.monotonic()
                self._examiner.hear(changes, self._mirror.inventory, is_news=self._scheduler is not None)
                self._unstored.update((type(each.record), each.record.key) for each in changes)
                if self._mirror.is_synced:
                    self._round(timezone.now())
                self._lag = (timezone.now() - changes[0].time).total_seconds() if changes else 0
                self._keep_lease()
                # A third of the time at least is left to the pages, which may share this process.
                spent = time.monotonic() - started
                if changes or is_busy:
                    stop.wait(max(URGENT_ROUND_SECONDS - spent, min(spent / 2, HEARTBEAT_SECONDS)))
        finally:
            self._mirror.close()

    def _keep_lease(self) -> None:
        fault = rows.storable(next(iter(self._mirror.faults.values()), "" if self._scheduler else BEING_LISTED))
        if fault == self._fault and time.monotonic() - self._beat < HEARTBEAT_SECONDS:
            return
        with self._lease.writing(fault=fault, lag=self._lag, **({} if fault else {"true_at": timezone.now()})):
            if time.monotonic() - self._swept[0] > SWEEP_SECONDS:
                self._sweep()
        if fault != self._fault:
            push.changed(self._snapshot.group)
        self._fault, self._beat = fault, time.monotonic()

    def _sweep(self) -> None:
        revision, self._swept = self._swept[1], (time.monotonic(), self._revision)
        Record.objects.filter(cluster_id=self._snapshot.id, data=None, revision__lte=revision).delete()
        Cluster.objects.filter(pk=self._snapshot.id).update(swept=revision)
        forget_old(self._snapshot.id, timezone.now())

    def _store(self, keys: Sequence[tuple[type[Object], str]]) -> None:
        def row(kind: type[Object], key: str) -> Record:
            record = self._mirror.inventory.of(kind).get(key)
            data = msgspec.json.encode(record) if record else None
            return Record(cluster_id=self._snapshot.id, kind=kind.__name__, key=key, data=data, revision=self._revision)

        unique, changing = ["cluster", "kind", "key"], ["data", "revision"]
        Record.objects.bulk_create(
            (row(*each) for each in keys), update_conflicts=True, unique_fields=unique, update_fields=changing
        )

    def _reindex(self, now: datetime) -> tuple[Scheduler, dict[str, object]]:
        inventory, snapshot, earlier = self._mirror.inventory, self._snapshot, self._scheduler
        scheduler = Scheduler(inventory, earlier=earlier)
        scheduler.inventory.now, self._revision = now, self._revision + 1
        before, self._states = self._states, {each.record.name: each for each in rows.node_states(scheduler.cluster)}
        for name in before | self._states:
            if (state := self._states.get(name)) != before.get(name):
                self._nodes.put(name, rows.node_row(snapshot, state) if state else None)
        every = ((kind, key) for kind in (pod.Pod, events.Event) for key in inventory.of(kind))
        changed = (each for each in self._unstored if each[0] in (pod.Pod, events.Event))
        # What has just changed goes before the rest of a first filling.
        self._unlisted = dict.fromkeys(changed if earlier else every) | self._unlisted
        self._chronicle.end_spells(scheduler.pending, inventory.of(pod.Pod), now)
        return scheduler, rows.summary(scheduler)

    def _list_some(self, scheduler: Scheduler) -> None:
        """A pending pod's row is written when it is examined."""
        inventory, pending = scheduler.inventory, {each.key for each in scheduler.pending}
        for kind, key in list(islice(self._unlisted, MIRROR_BATCH)):
            del self._unlisted[kind, key]
            if kind is events.Event:
                event = inventory.of(events.Event).get(key)
                self._events.put(key, rows.event(self._snapshot, event) if event else None)
            elif key not in pending:
                record = inventory.of(pod.Pod).get(key)
                self._pods.put(key, rows.plain_pod(self._snapshot, record, inventory) if record else None)

    def _round(self, now: datetime) -> None:
        scheduler, fields = self._reindex(now) if self._unstored or not self._scheduler else (self._scheduler, {})
        scheduler.inventory.now = now
        for examined in self._examiner.examine(scheduler, now):
            row = rows.pending_pod(self._snapshot, examined.explanation)
            row.cause = rows.storable(examined.cause)
            self._pods.put(examined.explanation.pod.key, row)
            self._chronicle.see(examined, now)
        if self._unlisted:
            self._list_some(scheduler)
        if not self._is_filled:
            self._is_filled = fields["is_mirrored"] = not self._unlisted
        unstored, self._unstored = list(self._unstored), set()
        # In short transactions, so that a first list of a large cluster does not keep other writers waiting.
        while len(unstored) > MIRROR_BATCH:
            with self._lease.writing():
                self._store([unstored.pop() for _ in range(MIRROR_BATCH)])
        if fields or self._pods or self._events or self._chronicle or self._examiner.notes:
            with self._lease.writing(revision=self._revision):
                self._store(unstored)
                for each in (self._nodes, self._pods, self._events):
                    each.flush()
                self._chronicle.flush(self._examiner.notes)
                Snapshot.objects.filter(id=self._snapshot.id).update(is_stored=True, **fields)
                current.offer(self._snapshot.id, current.Current(self._revision, self._mirror.inventory, scheduler))
            self._examiner.notes = []
            push.changed(self._snapshot.group)
        self._scheduler = scheduler
        # A rendered page has cycles, which keep its index alive and are too few objects for the collector to mind.
        if time.monotonic() - self._collected > COLLECT_SECONDS:
            gc.collect()
            self._collected = time.monotonic()
