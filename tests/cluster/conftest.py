import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest

import realm
from support.cluster import Postgres, Temporal, Worker
from support.programs import require


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Under `--dist loadgroup` these tests share a process, so the servers start once."""
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.xdist_group("cluster"))


@pytest.fixture(scope="session")
def postgres():
    with Postgres(require("initdb")) as server:
        yield server


@pytest.fixture(scope="session")
def temporal(tmp_path_factory):
    with Temporal(require("temporal"), tmp_path_factory.mktemp("temporal")) as server:
        yield server


@pytest.fixture
def url(postgres, cli):
    """A new store, which `cli` uses."""
    cli.env["REALM_DATABASE_URL"] = postgres.new_store()
    return cli.env["REALM_DATABASE_URL"]


@pytest.fixture
def cluster(url, temporal, cli):
    """The Python API on the database and on a task queue of its own, which `cli` uses too."""
    (cli.folder / "pyproject.toml").touch()
    cli.env["REALM_TEMPORAL_ADDRESS"] = temporal.address
    cli.env["REALM_TEMPORAL_TASK_QUEUE"] = uuid.uuid4().hex
    with realm.Realm(environ=cli.env) as opened:
        yield opened
        assert opened.check() == []


@pytest.fixture
def worker(cli, cluster):
    with ExitStack() as stack:
        yield lambda *flags, **env: stack.enter_context(Worker(cli.folder, cli.env | env, *flags))
