"""The Celery application."""

from __future__ import annotations

import os
import threading
from typing import Any

from celery import Celery, bootsteps

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "webapp.settings")

# In one process each has a worker of its own, so that a long run never keeps an upload waiting.
UPLOADS, RUNS, WATCH = QUEUES = "uploads", "runs", "watch"


class Chores(bootsteps.StartStopStep):
    """What a worker does beside its tasks: it keeps house, and if it serves the watch queue it watches the clusters."""

    requires = ("celery.worker.components:Pool",)
    supervisor: Any = None

    def start(self, parent: Any) -> None:
        from webapp.clusters.supervisor import Supervisor
        from webapp.operations.janitor import keep_house

        queues, self.done = parent.app.amqp.queues.consume_from, threading.Event()
        if UPLOADS in queues or not parent.app.conf.broker_url.startswith("memory:"):
            threading.Thread(target=keep_house, args=[self.done], name="janitor", daemon=True).start()
        if WATCH in queues:
            self.supervisor = Supervisor()

    def stop(self, parent: Any) -> None:
        self.done.set()
        if self.supervisor:
            self.supervisor.stop()


def make_app(*, is_current: bool) -> Celery:
    made = Celery("unpend", set_as_current=is_current)
    made.config_from_object("django.conf:settings", namespace="CELERY")
    made.steps["worker"].add(Chores)
    return made


app = make_app(is_current=True)
app.autodiscover_tasks()
