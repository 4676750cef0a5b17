import pytest

from crashes.scenario import Case, workflow
from crashes.services import services


@pytest.fixture(scope="session")
def new_case(tmp_path_factory):
    """Makes a run's Case in a folder. One whole run here loads all that a fork will need."""
    with services() as (model_url, tools_url):
        first = tmp_path_factory.mktemp("crashes")
        flow = workflow(first, tools_url)

        def new_case(folder):
            folder.mkdir(exist_ok=True)
            return Case(flow, model_url, folder / "home", folder)

        new_case(first).finish()
        assert new_case(first).audit()[0] == []
        yield new_case
