from pathlib import Path

import pytest

from tests.builders import ROOT
from tests.conftest import program


@pytest.fixture(scope="session")
def plane_bin():
    scheduler = program(str(ROOT / ".tools/kubernetes-1.34.3/bin/kube-scheduler"), hint="run make control-plane")
    program("openssl", hint="the API server needs a key")
    return Path(scheduler).parent
