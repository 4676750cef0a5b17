"""An agent step goes on from its record, whatever that record had to leave out."""

import json

import pytest

import realm
from support.anthropic_server import MODEL, AnthropicServer, error, message, submit, tool_use
from support.tool_server import declaration
from support.workflows import COUNT, agent, compiled

STOP, DONE = error(401), message(submit({"count": 1}))


def echo():
    return message(tool_use("workbench__echo", {"text": "hello"}))


@pytest.fixture
def drive(tmp_path, home):
    """Drives one run once for each of `keeps_text`, and gives the model's requests."""
    steps = {"a": agent(tools=["workbench:echo"], input_schema=COUNT)}
    flow = compiled(tmp_path, steps, mcp_servers=[declaration(id="workbench")])

    def drive(replies, keeps_text, **environ):
        choice = realm.ModelChoice("anthropic", MODEL)
        with (
            AnthropicServer(replies) as model,
            realm.Realm(home, environ=model.env | environ) as store,
        ):
            run = store.start(flow)
            for keep in keeps_text:
                run = store.drive(run.run_id, realm.AgentOptions(choice, record_model_text=keep))
                if [stop.code for stop in run.diagnostics] == ["CONVERSATION_LOST"]:
                    store.restart(run.run_id, "a")
            assert run.phase == "completed", run.diagnostics
            store.verify(run.run_id)
            return model.requests

    return drive


def test_a_conversation_whose_later_turns_were_withheld_starts_over_when_asked(drive):
    requests = drive([echo(), STOP, echo(), STOP, DONE], [True, False, True, True])
    assert [len(request["messages"]) for request in requests] == [1, 3, 3, 5, 1]


def test_a_record_verifies_when_a_tool_is_named_like_an_environment_value(drive):
    requests = drive([echo(), DONE], [True], SOME_SETTING="workbench:echo")
    assert "hello" in json.dumps(requests[-1]["messages"][-1])
