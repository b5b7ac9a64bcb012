"""Unpend works away from its checkout."""

import re
import subprocess
import sys

import pytest

from tests.builders import ROOT, incident
from tests.conftest import program
from tests.system.conftest import eventually


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_into_a_clean_environment(server, tmp_path, origin):
    uv = program(str(ROOT / ".tools/bin/uv"), "uv", hint="run make install")
    if origin == "wheel":
        subprocess.run([uv, "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
        package = next(tmp_path.glob("*.whl"))
    else:
        program("git", hint="install git")
        if not (ROOT / ".git").exists():
            pytest.skip("this copy is not a git checkout")
        package = f"git+{ROOT.as_uri()}"
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, tmp_path / "venv"], check=True)
    subprocess.run([uv, "pip", "install", "--quiet", "--python", tmp_path / "venv", package], check=True, cwd=tmp_path)
    unpend = tmp_path / "venv/bin/unpend"

    done = subprocess.run(
        [unpend, "explain", incident("router-selector")], capture_output=True, text=True, cwd=tmp_path
    )
    assert "4 MatchNodeSelector" in done.stdout
    server.start(command=[unpend], cwd=tmp_path)
    page = server.http.post("/samples/router-selector").headers["Location"]
    assert eventually(lambda: "4 MatchNodeSelector" in server.http.get(page).text)
    assets = re.findall(r'"(/static/[^"]+)"', server.http.get(page).text)
    assert "/static/css/pod.css" in assets
    assert {server.http.get(asset).status_code for asset in assets} == {200}
