"""How long tasks took. Workers come and go, so the histogram is kept where the web process can read it."""

from __future__ import annotations

from typing import ClassVar

from django.db import models

BOUNDS = (0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 1e9)


class TaskTime(models.Model):
    task = models.CharField(max_length=20)
    bound = models.FloatField()
    count = models.BigIntegerField(default=0)
    seconds = models.FloatField(default=0)

    class Meta:
        constraints: ClassVar = [models.UniqueConstraint(fields=["task", "bound"], name="one_bucket")]

    def __str__(self) -> str:
        return f"{self.task} within {self.bound} s"

    @classmethod
    def observe(cls, task: str, seconds: float) -> None:
        bucket, _ = cls.objects.get_or_create(task=task, bound=next(each for each in BOUNDS if seconds <= each))
        cls.objects.filter(id=bucket.id).update(count=models.F("count") + 1, seconds=models.F("seconds") + seconds)
