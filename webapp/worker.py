"""A Celery worker inside the web server's process, for when the broker is that process's memory."""

from __future__ import annotations

import threading
from functools import cache
from typing import Any

from django.conf import settings
from django.db import transaction

from webapp.celery import app

_starting = threading.Lock()


@cache
def _thread() -> threading.Thread:
    # The threads pool would keep Ctrl-C waiting for a running task.
    worker: Any = app.WorkController(pool_cls="solo", without_heartbeat=True, without_mingle=True, without_gossip=True)
    thread = threading.Thread(target=worker.start, name="worker", daemon=True)
    thread.start()
    return thread


def start() -> None:
    if settings.CELERY_BROKER_URL.startswith("memory:") and not app.conf.task_always_eager:
        with _starting:
            _thread()


def enqueue(task: Any, *arguments: object) -> None:
    """Once the rows that it needs are committed. Starting the worker here lets `manage.py runserver` work too."""
    start()
    transaction.on_commit(lambda: task.delay(*arguments))
