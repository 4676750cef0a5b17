import os

import pytest

import realm
from support import loopback_only
from support.one_step import SECRET, Bench
from support.rows import SERVERS, job_at
from support.wires import CHAT, MESSAGES, RESPONSES, named


@pytest.fixture(params=[MESSAGES, RESPONSES, CHAT], ids=named)
def wire(request):
    return request.param


@pytest.fixture(autouse=True)
def _on_loopback_only(monkeypatch, tmp_path):
    for name in [
        name for name in os.environ if name.startswith(("AWS_", "AZURE_", "GOOGLE_", "CLOUDSDK_"))
    ]:
        monkeypatch.delenv(name)
    for name, value in (loopback_only.QUIET | {"HOME": str(tmp_path / "empty")}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(loopback_only, "is_on", True)
    monkeypatch.setattr(loopback_only, "refused", [])
    yield
    assert loopback_only.refused == []


OLDER = ("claude-sonnet-4-6", "claude-haiku-4-5", "claude-opus-4-8", "gpt-5.4")


@pytest.fixture
def bench(wire, tmp_path, home, monkeypatch):
    (folder := tmp_path / "job").mkdir()
    (folder / "pyproject.toml").touch()
    monkeypatch.chdir(folder)
    with wire.server(models=(wire.model, "spare", *OLDER)) as server:
        choice, environ = wire.connect(server.url, wire.model)
        with realm.Realm(home, environ=environ | {"SHOP_TOKEN": SECRET}) as store:
            yield Bench(folder, server, store, choice)


@pytest.fixture(params=SERVERS)
def job(request, tmp_path, home):
    with job_at(request.param, tmp_path, home) as job:
        yield job
