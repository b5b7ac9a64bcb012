"""The Celery application."""

from __future__ import annotations

import os
from typing import Any

from celery import Celery, bootsteps

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "webapp.settings")

# In one process each has a worker of its own, so that a long run never keeps an upload waiting.
UPLOADS, RUNS, WATCH = QUEUES = "uploads", "runs", "watch"


class Watching(bootsteps.StartStopStep):
    """A worker that serves the watch queue watches the clusters that the settings name."""

    requires = ("celery.worker.components:Pool",)
    supervisor: Any = None

    def start(self, parent: Any) -> None:
        if WATCH in parent.app.amqp.queues.consume_from:
            from webapp.clusters.supervisor import Supervisor

            self.supervisor = Supervisor()

    def stop(self, parent: Any) -> None:
        if self.supervisor:
            self.supervisor.stop()


def make_app(*, is_current: bool) -> Celery:
    made = Celery("unpend", set_as_current=is_current)
    made.config_from_object("django.conf:settings", namespace="CELERY")
    made.steps["worker"].add(Watching)
    return made


app = make_app(is_current=True)
app.autodiscover_tasks()
