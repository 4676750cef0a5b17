"""Runs driven through the public Python API."""

import asyncio

import pytest

import realm
from support.workflows import COUNT, agent, auto, compiled


def refusal(call, *arguments):
    with pytest.raises(realm.RealmError) as raised:
        call(*arguments)
    return raised.value.diagnostic


def test_a_run_goes_from_params_to_its_end(tmp_path, store):
    steps = {
        "given": auto(),
        "count": agent("given", prompt="Count {{ context.resources.given.what }}."),
        "copy": auto("count"),
    }
    run = store.start(compiled(tmp_path, steps), {"what": "boxes"})
    assert [(step.name, step.prompt) for step in run.ready] == [("count", "Count boxes.")]

    run = store.submit(run.run_id[:8], "count", {"count": 3})

    assert run.phase == "completed"
    assert run.step_outputs == {
        "given": {"what": "boxes"},
        "count": {"count": 3},
        "copy": {"count": 3},
    }


def test_steps_are_held_to_their_order(tmp_path, store):
    run = store.start(compiled(tmp_path, {"a": agent(), "b": agent("a"), "c": agent("b")}))
    early = refusal(store.submit, run.run_id, "b", {})
    assert early.message == "Step 'b' cannot be called now: its dependencies are not settled ('a')."
    store.submit(run.run_id, "a", {"first": True})
    assert refusal(store.submit, run.run_id, "a", {}).code == "STATE_STEP_ALREADY_SETTLED"
    assert refusal(store.submit, run.run_id, "bb", {}).did_you_mean == "b"
    assert store.state(run.run_id).step_outputs == {"a": {"first": True}}


def test_the_sixth_refused_answer_fails_the_step_and_skips_what_follows(tmp_path, store):
    run = store.start(compiled(tmp_path, {"a": agent(input_schema=COUNT), "b": agent("a")}))
    for _ in range(5):
        refused = refusal(store.submit, run.run_id, "a", {"count": "private"})
        assert "/count must be integer" in refused.message
    assert store.state(run.run_id).phase == "running"

    refusal(store.submit, run.run_id, "a", {"count": "private"})

    ended = store.state(run.run_id)
    assert (ended.phase, ended.failed_steps, ended.skipped_steps) == ("failed", ("a",), ("b",))
    assert "private" not in str(store.inspect(run.run_id))


@pytest.mark.parametrize(
    "answer", [[1], {"x": float("nan")}, {"x": "\ud800"}, {"x": {1}}, {"x": "a" * 2**22}], ids=type
)
def test_an_answer_that_json_cannot_hold_is_refused(tmp_path, store, answer):
    run = store.start(compiled(tmp_path, {"a": agent()}))
    assert refusal(store.submit, run.run_id, "a", answer).code == "VALIDATION_VALUE_INVALID"
    assert store.submit(run.run_id, "a", {}).phase == "completed"


def test_refused_params_create_no_run(tmp_path, store):
    with_schema = compiled(tmp_path, {"a": agent()}, params_schema=COUNT)
    assert "count" in refusal(store.start, with_schema, {}).message
    without = compiled(tmp_path, {"a": agent(prompt="Greet {{ run.params.whom }}")})
    assert "whom" in refusal(store.start, without, {}).message
    assert store.runs() == []


def test_a_run_keeps_its_plan_when_the_workflow_changes_or_goes(tmp_path, home, store):
    store.register(compiled(tmp_path, {"old": agent()}))
    first = store.start("sample")
    store.register(compiled(tmp_path, {"new": agent()}))
    assert [step.name for step in store.start("sample").ready] == ["new"]
    (home / "workflows" / "sample.json").unlink()

    with realm.Realm(home) as other:
        assert other.submit(first.run_id, "old", {}).phase == "completed"
        assert refusal(other.start, "sample").code == "STATE_WORKFLOW_NOT_FOUND"


def test_a_step_without_a_prompt_sees_the_task_and_its_dependencies(tmp_path, store):
    steps = {"a": agent(), "other": agent(), "b": agent("a")}
    run = store.start(compiled(tmp_path, steps, description="Plan a picnic."))
    store.submit(run.run_id, "other", {"food": "olives"})
    prompt = store.submit(run.run_id, "a", {"place": "the weir"}).ready[0].prompt
    assert "Plan a picnic." in prompt
    assert "the weir" in prompt
    assert "olives" not in prompt


def test_what_the_caller_holds_is_not_shared_with_the_run(tmp_path, store):
    run = store.start(compiled(tmp_path, {"a": agent()}))
    answer = {"items": [1]}
    store.submit(run.run_id, "a", answer).step_outputs["a"]["items"].append(2)
    answer["items"].append(3)
    assert store.state(run.run_id).step_outputs == {"a": {"items": [1]}}


def test_the_api_works_inside_a_running_event_loop(tmp_path, store):
    async def as_in_a_notebook():
        return store.start(compiled(tmp_path, {"a": auto()}))

    assert asyncio.run(as_in_a_notebook()).phase == "completed"
