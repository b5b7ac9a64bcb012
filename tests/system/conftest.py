import os
import re
import subprocess
import sys
import time

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.builders import ROOT
from tests.conftest import program

expect.set_options(timeout=20_000)


def eventually(check, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return result


def clean_environment(**settings):
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("DJANGO_", "UNPEND_"))}
    return kept | {f"UNPEND_{name}": str(value) for name, value in settings.items()}


class Server:
    """A real `unpend serve` on a free port."""

    def __init__(self, folder):
        self.data, self.pause, self.log = folder / "data", folder / "pause", folder / "log"
        self.process = None

    def start(self, *arguments, command=(sys.executable, "-m", "tests.system.pausable"), cwd=ROOT, **settings):
        environment = clean_environment(**settings)
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*command, "serve", "--port=0", f"--data-dir={self.data}", *arguments],
                stdout=subprocess.PIPE, stderr=log, text=True, cwd=cwd, env=environment | {"PAUSE": str(self.pause)},
            )  # fmt: skip
        announced = re.search(r"(http://[^/]+)(\S*)", self.process.stdout.readline())
        assert announced, self.log.read_text()
        self.url, self.opened = announced.groups()
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=30)
        assert self.http.get("/healthz").status_code == 200
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.communicate()

    def upload(self, content):
        return (
            "/api/v1/snapshots/"
            + self.http.post("/api/v1/snapshots", files={"file": ("cluster", content)}).json()["id"]
        )

    def wait(self, api, state):
        eventually(lambda: self.http.get(api).json()["state"] == state)
        return api


@pytest.fixture
def server(tmp_path):
    server = Server(tmp_path)
    yield server
    server.kill()
    assert "Traceback" not in (server.log.read_text() if server.log.exists() else "")


@pytest.fixture(scope="module")
def browser():
    path = program("chromium", "chromium-browser", "google-chrome", hint="install Chromium and put it on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def new_page(browser, server):
    """Each page has a clean context. A script error or a breach of the Content-Security-Policy fails the test."""
    server.start()
    faults, contexts = [], []

    def new_page(**options):
        contexts.append(browser.new_context(base_url=server.url, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        return page

    yield new_page
    for context in contexts:
        context.close()
    assert faults == []


def upload(page, *paths):
    page.goto("/")
    page.get_by_label("Files").set_input_files(paths)
    page.get_by_role("button", name="Explain").click()
