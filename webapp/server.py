"""The one-command set-up: web server, database and worker in a single process."""

from __future__ import annotations

import ipaddress
import os
import socket
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import django
import filelock
import uvicorn
from django.conf import settings
from django.core.management import call_command

from scheduling.errors import InputError
from scheduling.sources.reader import Source


def _listen(host: str, ports: Sequence[int]) -> socket.socket:
    fault = ""
    for port in ports:
        try:
            return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            fault = f"Cannot listen on {host}, port {port}: {str(error.strerror).partition(' (')[0]}."
    raise InputError(fault)


def _own_names() -> list[str]:
    """What others may call this machine. A wildcard instead would let any web page reach it by DNS rebinding."""
    name = socket.gethostname()
    with suppress(OSError):
        official, aliases, addresses = socket.gethostbyname_ex(name)
        return [name, official, *aliases, *addresses]
    return [name]


def _prepare(data_dir: Path | None) -> filelock.BaseFileLock:
    """Returns the lock on the data folder. A second server would take this one's running jobs for abandoned."""
    if data_dir:
        os.environ["UNPEND_DATA_DIR"] = str(data_dir)
    os.environ["DJANGO_SETTINGS_MODULE"] = "webapp.settings"
    try:
        django.setup()
        lock = filelock.FileLock(settings.DATA_DIR / "serve.lock")
        lock.acquire(timeout=2)
    except filelock.Timeout:
        raise InputError(f"Another Unpend is using {settings.DATA_DIR}. Stop it, or pass another --data-dir.") from None
    except OSError as error:
        raise InputError(f"Cannot keep data in {error.filename}: {error.strerror}.") from None
    call_command("migrate", verbosity=0, skip_checks=True)
    return lock


def run(
    host: str, ports: Sequence[int], data_dir: Path | None, files: Sequence[Source], given: Mapping[str, object]
) -> None:
    """`given` are settings from the command line."""
    listener = _listen(host, ports)
    lock = _prepare(data_dir)
    from webapp import recovery, worker
    from webapp.asgi import application
    from webapp.clusters import supervisor
    from webapp.clusters.models import Cluster
    from webapp.snapshots import intake

    bound, port = listener.getsockname()[:2]
    address = ipaddress.ip_address(bound)
    name = f"[{host}]" if ":" in host else host
    settings.ALLOWED_HOSTS += [name, *(_own_names() if address.is_unspecified else ())]
    if not address.is_loopback:
        print(
            f"Warning: listening on {host}, beyond this machine. There are no accounts: "
            "anyone who can reach the port can read, upload and delete snapshots.",
            file=sys.stderr,
        )
    for setting, value in given.items():
        setattr(settings, setting, value)
    supervisor.overlay()
    Cluster.objects.update(owner="", is_wanted=False)
    clusters = [supervisor.register(each) for each in supervisor.configured()]
    worker.start()
    recovery.recover()
    shown = [intake.accept(files)] if files else clusters
    path = shown[0].get_absolute_url() if len(shown) == 1 else "/"
    url = f"http://{'localhost' if address.is_unspecified else name}:{port}{path}"
    print(f"Unpend is running at {url}\nData is kept in {settings.DATA_DIR}. Press Ctrl-C to stop.", flush=True)
    config = uvicorn.Config(application, lifespan="off", log_config=None, access_log=False, timeout_graceful_shutdown=1)
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
    lock.release()
    # Threads in mid-task cannot be stopped, and need not be: the next start picks their work up again.
    os._exit(0)
