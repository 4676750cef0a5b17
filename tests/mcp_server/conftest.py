from contextlib import ExitStack

import pytest

import realm
from realm.mcp.server import build_server, open_caller
from realm.mcp.tool import Caller
from support.assistant import connected

ACTOR = {"by": "tester", "by_source": "derived", "channel": "mcp-stdio"}


@pytest.fixture
def call(engine):
    with connected(build_server(Caller(engine, ACTOR))) as assistant:
        yield assistant


@pytest.fixture
def connect(home, store):
    """Gives an assistant of a server with these settings, on the store of `store`."""

    def assistant(project=None, step_tools=False, environ=None, gates="withheld"):
        opened = realm.Realm(home, environ=environ or {}, channel="mcp-stdio", project=project)
        caller = stack.enter_context(open_caller(stack.enter_context(opened), step_tools))
        return stack.enter_context(connected(build_server(caller, gates)))

    with ExitStack() as stack:
        yield assistant
