"""A reply says nothing twice, and leaves out nothing that was not said."""

import json

import pytest

from support.assistant import step
from support.workflows import COUNT, agent, auto, compiled

ESSAY = {"text": 'A "heron" stood\nin the reeds. ' * 700}
LISTED = {"type": "object", "properties": {"fruit": {"type": "array"}}}
FRUIT = ["fig", "plum", "pear"]


@pytest.fixture
def call(connect):
    return connect()


def test_a_reply_is_no_longer_for_a_longer_plan(call):
    sizes = []
    for count in (20, 200):
        steps = [step(f"s{n:03}", depends_on=[], input_schema=COUNT) for n in range(count)]
        first = call("create_workflow", steps=steps, metadata={"task_description": "Count herons."})
        reply = call.answer(first["run_id"], "s000", {"count": 1})
        [action] = reply["next_actions"]
        assert (action["prompt"], action["input_schema"]) == ("Do s001.", COUNT)
        assert (reply["also_ready"][0], reply["ready_count"]) == ("s002", count - 1)
        assert "Count herons." in first["next_actions"][0]["prompt"]
        sizes.append(len(json.dumps(reply)))
    assert sizes[1] - sizes[0] < 5
    assert sizes[1] < 1200


def test_a_refusal_repeats_only_a_step_that_was_not_shown(call):
    steps = [step(name, depends_on=[], input_schema=COUNT) for name in "ab"]
    run_id = call("create_workflow", steps=steps)["run_id"]
    [again] = call.answer(run_id, "a")["next_actions"]
    assert again.keys() == {"instruction", "human_readable", "orientation"}
    assert call.answer(run_id, "b")["next_actions"][0]["prompt"] == "Do b."


def test_no_answer_goes_back_to_its_author(call, connect, store, tmp_path):
    steps = {
        "draft": agent(),
        "polish": agent("draft", prompt="Polish {{ context.resources.draft.text }}"),
        "send": agent("draft", "polish", trust="human_confirmed"),
    }
    store.register(compiled(tmp_path, steps))
    run_id = call("start_run", workflow_id="sample")["run_id"]
    assert "heron" not in json.dumps(call.answer(run_id, "draft", ESSAY))
    state = call("get_run_state", run_id=run_id)
    assert "heron" in call.whole(state["next_actions"][0]["prompt"])
    another = connect(environ={"REALM_OPERATOR": "dana"})
    reply = another("advance_run", run_id=run_id)
    assert "heron" in another.whole(reply["next_actions"][0]["prompt"])
    assert "heron" not in json.dumps(call.answer(run_id, "polish", ESSAY))
    at_the_gate = call.answer(run_id, "send", ESSAY)
    assert (at_the_gate["status"], "heron" in json.dumps(at_the_gate)) == (
        "confirm_required",
        False,
    )


@pytest.mark.parametrize(
    ("prompt", "is_its_item"),
    [
        (None, True),
        ("Weigh {{ item | fence }}, which is number {{ index }}.", True),
        ("{% if item == 'plum' %}Stone{% else %}Weigh{% endif %} {{ item }}.", False),
        ("{{ item }}: {{ 'sell, never buy' if index else 'buy, never sell' }}.", False),
        ("{{ item }}: {{ '+' if index else '-' }}5.", False),
    ],
)
def test_an_element_is_its_item_unless_its_prompt_says_more(
    call, store, tmp_path, prompt, is_its_item
):
    weigh = agent(for_each="run.params.fruit", input_schema=COUNT)
    steps = {"weigh": weigh | ({"prompt": prompt} if prompt else {})}
    store.register(compiled(tmp_path, steps, params_schema=LISTED))
    first = call("start_run", workflow_id="sample", params={"fruit": FRUIT})
    assert "fig" in first["next_actions"][0]["prompt"]
    assert first.get("items", {}).get("weigh[1]") == ("plum" if is_its_item else None)
    [action] = call.answer(first["run_id"], "weigh[0]", {"count": 1})["next_actions"]
    if is_its_item:
        assert (action["item"], action["same_as"], "prompt" in action) == (
            "plum",
            "weigh[0]",
            False,
        )
    else:
        assert action["prompt"].startswith(("Stone plum.", "plum: "))


def test_the_task_is_left_out_only_once_it_was_told(call, store, tmp_path):
    steps = {"a": agent(prompt="Look."), "b": agent("a"), "c": agent("b")}
    store.register(compiled(tmp_path, steps, description="Count herons."))
    run_id = call("start_run", workflow_id="sample")["run_id"]
    prompts = [call.answer(run_id, name)["next_actions"][0]["prompt"] for name in "ab"]
    assert ["Count herons." in each for each in prompts] == [True, False]


def test_any_ready_step_can_be_read_in_full(call):
    run_id = call("create_workflow", steps=[step(name, depends_on=[]) for name in "abc"])["run_id"]
    state = call("get_run_state", run_id=run_id, command="c")
    assert (state["next_actions"][0]["prompt"], state["also_ready"]) == ("Do c.", ["a", "b"])


def test_the_envelope_keeps_its_empty_fields(call):
    run_id = call("create_workflow", steps=[step("a")])["run_id"]
    reply = call.answer(run_id, "a")
    assert [reply[key] for key in ("data", "evidence", "warnings", "errors")] == [{}, [], [], []]


def test_gates_are_listed_only_while_several_are_open(connect, store, tmp_path):
    call = connect(gates="offered")
    store.register(compiled(tmp_path, {name: auto(gate="Go?") for name in "ab"}))
    both = call("start_run", workflow_id="sample")
    first, second = both["pending_gates"]
    assert first["gate_id"] == both["gate"]["gate_id"]
    answer = {"run_id": both["run_id"], "gate_id": second["gate_id"], "choice": "approve"}
    one = call("submit_human_response", **answer, claim_token="old")
    assert (one["gate"]["gate_id"], "pending_gates" in one) == (first["gate_id"], False)
    assert one["warnings"] == ["⚠ unknown argument 'claim_token' — ignored."]
