"""A snapshot, and the rows that mirror it for listing and search. The engine reads its stored records instead."""

from __future__ import annotations

import uuid
from typing import ClassVar

from django.contrib.auth.models import User
from django.db import models
from django.urls import reverse
from django.utils import timezone

NAME_LENGTH = STEP_LENGTH = 120


class SnapshotQuerySet(models.QuerySet["Snapshot"]):
    def unsettled(self) -> SnapshotQuerySet:
        return self.filter(state__in=[Snapshot.State.QUEUED, Snapshot.State.RUNNING], is_live=False)


class Snapshot(models.Model):
    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        READY = "ready"
        FAILED = "failed"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    name = models.CharField(max_length=NAME_LENGTH)
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="runs", help_text="Of a run.")
    owner = models.ForeignKey(User, models.SET_NULL, null=True, related_name="snapshots")
    is_for_team = models.BooleanField(default=False)
    is_anonymised = models.BooleanField(default=False)
    is_live = models.BooleanField(default=False)
    source = models.ForeignKey(
        "self",
        models.SET_NULL,
        null=True,
        related_name="frozen",
        help_text="What it is a frozen or anonymised copy of.",
    )
    sample = models.CharField(max_length=60, blank=True)
    created = models.DateTimeField(auto_now_add=True, db_index=True)
    file_names = models.JSONField(default=list)

    # The broker forgets on a restart, so this row is the job.
    state = models.CharField(max_length=10, choices=State, default=State.QUEUED)
    touched = models.DateTimeField(
        default=timezone.now, help_text="When its job was last sent, or known to be running."
    )
    attempts = models.PositiveSmallIntegerField(default=0)
    step = models.CharField(max_length=STEP_LENGTH, default="Waiting for the worker")
    percent = models.PositiveSmallIntegerField(default=0)
    error = models.TextField(blank=True)
    is_stored = models.BooleanField(default=False, help_text="Its records are written, and the upload is not needed.")
    is_mirrored = models.BooleanField(default=False, help_text="Bound pods have rows too. Those come after `ready`.")

    taken = models.DateTimeField(null=True, help_text="The newest time in the input.")
    kubernetes = models.CharField(max_length=20, blank=True)
    warnings = models.JSONField(default=list)
    findings = models.JSONField(default=list, help_text="About nodes, workloads and pods that are not pending.")
    summary = models.TextField(blank=True, help_text="What was read, and what was skipped.")
    message = models.TextField(blank=True, help_text="A failure message, if that is all that the input held.")
    node_count = models.PositiveIntegerField(default=0)
    pod_count = models.PositiveIntegerField(default=0)
    pending_count = models.PositiveIntegerField(default=0)

    objects = SnapshotQuerySet.as_manager()

    class Meta:
        ordering = ("-created",)

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("own:cluster", args=[self.id])

    def pods_where(self, *, pending: bool) -> models.QuerySet[Pod]:
        # For a plain bool Django writes a bare `WHERE pending`, which SQLite cannot look up in an index.
        return self.pods.filter(pending=models.Value(pending))

    @property
    def is_ready(self) -> bool:
        return self.state == self.State.READY

    @property
    def is_settled(self) -> bool:
        return self.state in (self.State.READY, self.State.FAILED)

    @property
    def root(self) -> Snapshot:
        """The snapshot that a run started from, by way of any runs in between."""
        return self.parent.root if self.parent else self

    @property
    def group(self) -> str:
        """On the channel layer."""
        return f"snapshot.{self.id}"


class Node(models.Model):
    snapshot = models.ForeignKey(Snapshot, models.CASCADE, related_name="nodes", db_index=False)
    name = models.TextField()
    zone = models.TextField(blank=True)
    pool = models.TextField(blank=True)
    cordoned = models.BooleanField()
    taints = models.TextField(blank=True, help_text="Those that forbid scheduling.")
    troubles = models.TextField(blank=True)
    cpu_allocatable = models.BigIntegerField()
    cpu_requested = models.BigIntegerField()
    memory_allocatable = models.BigIntegerField()
    memory_requested = models.BigIntegerField()
    pod_count = models.PositiveIntegerField()

    class Meta:
        indexes: ClassVar = [models.Index(fields=["snapshot", "zone", "pool", "name"])]

    def __str__(self) -> str:
        return self.name


class Pod(models.Model):
    snapshot = models.ForeignKey(Snapshot, models.CASCADE, related_name="pods", db_index=False)
    namespace = models.TextField()
    name = models.TextField()
    node_name = models.TextField(blank=True)
    phase = models.TextField(blank=True)
    workload = models.TextField(blank=True)
    pending = models.BooleanField(default=False)
    since = models.DateTimeField(null=True)
    verdict = models.CharField(max_length=20, blank=True)
    cause = models.TextField(blank=True)
    classic = models.TextField(blank=True)

    class Meta:
        indexes: ClassVar = [models.Index(fields=["snapshot", "pending", "cause"], name="pods_by_cause")]

    def __str__(self) -> str:
        return self.key

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"


class Event(models.Model):
    snapshot = models.ForeignKey(Snapshot, models.CASCADE, related_name="events", db_index=False)
    kind = models.CharField(max_length=20)
    subject = models.CharField(max_length=320)
    uid = models.CharField(max_length=320, blank=True)
    reason = models.TextField()
    message = models.TextField(blank=True)
    times = models.IntegerField()
    time = models.DateTimeField(null=True)

    class Meta:
        indexes: ClassVar = [models.Index(fields=["snapshot", "kind", "subject"])]

    def __str__(self) -> str:
        return f"{self.reason} {self.subject}"
