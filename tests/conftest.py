import gc

import pytest

import realm
from realm_runtime.drive.runtime import Runtime
from realm_runtime.projects import Projects
from support.cli import Cli


@pytest.fixture(scope="module", autouse=True)
def _small_collections():
    gc.collect()
    gc.freeze()  # Else every full collection walks all the libraries that the tests import.


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
def store(home, request):
    with realm.Realm(home, environ={}) as opened:
        yield opened
        # Whatever a test did to its runs through Realm, their records must verify.
        assert request.node.get_closest_marker("damages_store") or opened.check() == []


@pytest.fixture
def engine(home):
    opened = Runtime(Projects({"REALM_HOME": str(home)}))
    yield opened
    opened.close()


@pytest.fixture
def cli(tmp_path, home):
    return Cli(tmp_path, home)
