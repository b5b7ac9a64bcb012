import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.builders import incident


@pytest.fixture(autouse=True)
def _own_storage(transactional_db, settings, tmp_path):
    """Real commits, because tasks are queued on commit."""
    settings.MEDIA_ROOT = tmp_path


@pytest.fixture
def upload(client):
    """Returns the snapshot's page and its API route."""

    def upload(*contents, name="cluster.json"):
        response = client.post("/api/v1/snapshots", {"file": [SimpleUploadedFile(name, each) for each in contents]})
        assert response.status_code == 202
        answer = response.json()
        return answer["url"].removeprefix("http://testserver"), f"/api/v1/snapshots/{answer['id']}"

    return upload


@pytest.fixture
def snapshot(upload):
    return upload(incident("taint-hides-memory").read_bytes())
