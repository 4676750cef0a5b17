import pytest

from realm.mcp.server import build_server
from realm.mcp.tool import Caller
from support.assistant import connected

ACTOR = {"by": "tester", "by_source": "derived", "channel": "mcp-stdio"}


@pytest.fixture
def call(engine):
    with connected(build_server(Caller(engine, ACTOR))) as assistant:
        yield assistant
