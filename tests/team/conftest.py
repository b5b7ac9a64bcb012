"""Unpend as a team runs it: PostgreSQL and Redis of the tests' own, and web and workers as separate processes."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psycopg
import pytest

from tests.builders import ROOT
from tests.conformance.controlplane import free_port
from tests.conftest import program
from tests.live.conftest import plane, plane_bin, shared_plane
from tests.system.conftest import Server, browser, clean_environment, eventually, server

__all__ = ["browser", "plane", "plane_bin", "server", "shared_plane"]
UNPEND = (sys.executable, "-m", "tests.system.pausable")
PASSWORD = "correct horse battery"


class Service:
    def __init__(self, command, is_ready, **options):
        self.command, self.is_ready, self.options = command, is_ready, options
        self.start()

    def start(self):
        self.process = subprocess.Popen(
            self.command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **self.options
        )
        eventually(self.is_ready)

    def stop(self, how=signal.SIGKILL):
        self.process.send_signal(how)
        self.process.wait()


def succeeds(*command):
    return lambda: subprocess.run(command, capture_output=True, check=False).returncode == 0


@pytest.fixture(scope="package")
def postgres():
    found = program(
        "initdb", *sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin/initdb"))), hint="install PostgreSQL"
    )
    tools, port, folder = Path(found).resolve().parent, str(free_port()), Path(tempfile.mkdtemp())
    # PostgreSQL refuses to run as root.
    options = {"user": "nobody", "cwd": folder} if os.geteuid() == 0 else {}
    if options:
        shutil.chown(folder, "nobody")
    subprocess.run(
        [found, "-D", folder / "data", "-U", "unpend", "-A", "trust", "-E", "UTF8", "--no-sync"],
        check=True,
        capture_output=True,
        **options,
    )
    command = [tools / "postgres", "-D", folder / "data", "-p", port, "-k", folder, "-h", "127.0.0.1", "-F"]
    service = Service(command, succeeds(tools / "pg_isready", "-h", "127.0.0.1", "-p", port), **options)
    service.url = f"postgres://unpend@127.0.0.1:{port}/postgres"
    yield service
    service.stop(signal.SIGQUIT)
    shutil.rmtree(folder)


@pytest.fixture(scope="package")
def redis():
    port = str(free_port())
    command = [program("redis-server", hint="install Redis"), "--port", port, "--bind", "127.0.0.1", "--save", ""]
    service = Service(command, succeeds("redis-cli", "-p", port, "ping"))
    service.url = f"redis://127.0.0.1:{port}/0"
    yield service
    service.stop()


class Team:
    def __init__(self, folder, postgres, redis):
        self.web, self.workers, self.postgres = Server(folder), [], postgres
        self.settings = {
            "DATABASE_URL": postgres.url, "REDIS_URL": redis.url, "SECRET_KEY": "k" * 50, "DATA_DIR": self.web.data,
            "REQUIRE_LOGIN": 1, "LEASE_SECONDS": 3,
        }  # fmt: skip

    def run(self, *arguments, given=""):
        env = clean_environment(**self.settings)
        return subprocess.run(
            [*UNPEND, *arguments], cwd=ROOT, env=env, input=given, text=True, capture_output=True, check=True
        ).stdout

    def start(self, **settings):
        self.settings |= settings
        self.query("drop schema public cascade; create schema public; select 1")
        self.run("manage", "migrate")
        self.token = self.run("admin", "root", "--token").strip()
        self.web.start(**self.settings).http.headers["Authorization"] = f"Bearer {self.token}"
        return self

    def start_worker(self, *queues):
        env = clean_environment(**self.settings) | {"PAUSE": str(self.web.pause)}
        with self.web.log.open("a") as log:
            self.workers.append(
                subprocess.Popen(
                    [*UNPEND, "worker", *(f"--queue={each}" for each in queues)],
                    cwd=ROOT,
                    env=env,
                    stdout=log,
                    stderr=log,
                )
            )

    def query(self, sql):
        with psycopg.connect(self.postgres.url, autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def stop(self):
        self.web.kill()
        for each in self.workers:
            each.kill()
            each.wait()


@pytest.fixture
def team(tmp_path, postgres, redis):
    yield (made := Team(tmp_path, postgres, redis))
    made.stop()
    for service in (postgres, redis):
        if service.process.poll() is not None:
            service.start()


def sign_in(page, name="root"):
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
