"""Who may answer a gate over MCP."""

import mcp_types as types
import pytest

from realm.mcp.server import build_server
from realm.mcp.tool import Caller
from support.assistant import connected, over_stdio
from support.workflows import ACTOR, auto, compiled

SAMPLE = {"workflow_id": "sample"}


@pytest.fixture(autouse=True)
def gated(tmp_path, store):
    steps = {
        "ask": auto(trust="human_confirmed"),
        "send": auto("ask", when="ask.choice == approve"),
    }
    store.register(compiled(tmp_path, steps))


def person(*answers):
    waiting = list(answers)

    async def fill_in(_context, _form):
        content = waiting.pop(0)
        return types.ElicitResult(action="accept" if content else "decline", content=content)

    return fill_in


def test_by_default_an_assistant_cannot_answer(call, store):
    reply = call("start_run", **SAMPLE)
    assert (reply["status"], "instruction" in reply["next_actions"][0]) == (
        "confirm_required",
        False,
    )
    assert not {"submit_human_response", "present_question"} & call.tools().keys()
    where = {"run_id": reply["run_id"], "gate_id": reply["gate"]["gate_id"]}
    assert call("submit_human_response", **where, choice="approve")["status"] == "error"
    assert call.answer(reply["run_id"], "ask", {"choice": "approve"})["status"] == "blocked"
    assert store.state(reply["run_id"]).phase == "gate_waiting"


def test_offered_lets_it_answer_and_runs_what_follows(engine):
    with connected(build_server(Caller(engine, ACTOR), "offered")) as call:
        fixed = call("start_run", **SAMPLE)["next_actions"][0]["instruction"]["params"]
        reply = call("submit_human_response", **fixed, choice="approve")
        assert (reply["run_phase"], reply["chained_auto_steps"][0]["step"]) == ("completed", "send")
        assert (
            call("submit_human_response", **fixed, choice="reject")["error_code"] == "STATE_BLOCKED"
        )


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_person_answers_in_a_form_in_either_protocol_era(cli, store, mode):
    answers = person(None, {"choice": "approve", "note": "Go."})
    with over_stdio(cli, mode=mode, elicitation_callback=answers) as call:
        declined = call("start_run", **SAMPLE)
        assert declined["run_phase"] == "gate_waiting"
        reply = call(
            "present_question", run_id=declined["run_id"], gate_id=declined["gate"]["gate_id"]
        )
    assert (reply["run_phase"], len(store.runs())) == ("completed", 1)
    assert store.state(reply["run_id"]).step_outputs["send"] == {"choice": "approve", "note": "Go."}


def test_the_stricter_mode_wins(cli):
    cli.env["REALM_MCP_GATE_ANSWERS"] = "withheld"
    with over_stdio(cli, "--gate-answers", "offered", elicitation_callback=person()) as call:
        assert call("start_run", **SAMPLE)["run_phase"] == "gate_waiting"
        assert not {"submit_human_response", "present_question"} & call.tools().keys()


def test_a_refusal_is_told_as_what_it_is(engine):
    with connected(build_server(Caller(engine, ACTOR), "offered")) as call:
        opened = call("start_run", **SAMPLE)
        fixed = opened["next_actions"][0]["instruction"]["params"]
        reply = call("submit_human_response", **fixed, choice="reject")
    assert (opened["gate"]["refusals"], reply["refused_steps"]) == (["reject"], ["ask"])
    assert (reply["run_phase"], reply["ended_by"]["arm"]) == ("aborted", "gate_refused")
    assert (reply["next_actions"], "outputs" in reply) == ([], False)


def test_the_form_of_a_confirm_shows_what_would_be_done(cli, store, tmp_path):
    store.register(compiled(tmp_path, {"wipe": auto(command=["rm", "data.csv"], confirm="Sure?")}))
    (tmp_path / "data.csv").touch()
    asked = []

    async def refuse(_context, form):
        asked.append(form.message)
        return types.ElicitResult(action="accept", content={"choice": "reject"})

    with over_stdio(cli, elicitation_callback=refuse) as call:
        assert call("start_run", **SAMPLE)["run_phase"] == "aborted"
    assert "Sure?" in asked[0] and '"data.csv"' in asked[0]
    assert (tmp_path / "data.csv").exists()
