"""A run."""

from __future__ import annotations

from functools import cached_property

import msgspec
from django.db import models

from webapp.simulations.questions import Answer, AnyQuestion, Question
from webapp.snapshots import files
from webapp.snapshots.models import Snapshot


class Run(models.Model):
    """A run is a snapshot with a parent: the cluster as the run leaves it. So it has the same job, pages and links."""

    snapshot = models.OneToOneField(Snapshot, models.CASCADE, primary_key=True, related_name="run")
    asked = models.TextField(help_text="The question, as JSON.")
    is_cancelled = models.BooleanField(default=False)
    headline = models.TextField(blank=True)
    is_good = models.BooleanField(null=True)

    def __str__(self) -> str:
        return self.snapshot.name

    @cached_property
    def question(self) -> Question:
        found: Question = msgspec.json.decode(self.asked, type=AnyQuestion)
        return found

    @cached_property
    def answer(self) -> Answer:
        return msgspec.json.decode(files.load(files.ANSWERS, self.pk), type=Answer)

    @property
    def state(self) -> str:
        return "cancelled" if self.is_cancelled else self.snapshot.state
