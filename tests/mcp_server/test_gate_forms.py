"""A choice's data can be given wherever a gate can be answered."""

import mcp_types as types
import pytest

from support.assistant import over_stdio
from support.workflows import auto, compiled

PROPERTIES = {"total": {"type": "number"}, "code": {"type": "string"}, "tags": {"type": "array"}}
FORM = {"type": "object", "required": ["total"], "properties": PROPERTIES}
DATA = {"total": 7.5, "code": "007", "tags": ["a"]}


@pytest.fixture
def flow(store, tmp_path):
    gate = {"choices": ["accept", "correct"], "data_schemas": {"correct": FORM}}
    workflow = compiled(tmp_path, {"ask": auto(trust="human_confirmed", gate=gate)})
    store.register(workflow)
    return workflow


def test_in_a_form_of_the_client(cli, store, flow):
    async def person(_context, params):
        fields = params.requested_schema["properties"]
        assert [fields[f"correct.{name}"]["type"] for name in DATA] == [
            "number",
            "string",
            "string",
        ]
        content = {
            "choice": "correct",
            "correct.total": 7.5,
            "correct.code": "007",
            "correct.tags": '["a"]',
        }
        return types.ElicitResult(action="accept", content=content)

    with over_stdio(cli, elicitation_callback=person) as call:
        run_id = call("start_run", workflow_id="sample")["run_id"]
    assert store.state(run_id).step_outputs["ask"]["data"] == DATA


def test_by_the_tool(cli, store, flow):
    with over_stdio(cli, "--gate-answers", "offered") as call:
        reply = call("start_run", workflow_id="sample")
        given = {
            "run_id": reply["run_id"],
            "gate_id": reply["gate"]["gate_id"],
            "choice": "correct",
        }
        assert call("submit_human_response", **given, data={})["agent_action"] == "provide_input"
        call("submit_human_response", **given, data=DATA)
    assert store.state(reply["run_id"]).step_outputs["ask"]["data"] == DATA


def test_by_the_command(cli, store, flow):
    respond = ["run", "respond", store.start(flow).run_id, "--choice", "correct"]
    assert "total" in cli(*respond, status=1).stderr
    cli(*respond, "--data", '{"total": 7.5}')
    assert store.state(respond[2]).step_outputs["ask"]["data"] == {"total": 7.5}
