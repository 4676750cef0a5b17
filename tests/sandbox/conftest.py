import pytest

from support.programs import require
from support.sandboxed import Project


@pytest.fixture
def project(tmp_path):
    require("bwrap")
    return Project(tmp_path)
