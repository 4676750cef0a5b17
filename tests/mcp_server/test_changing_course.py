"""Declining a step, revising a plan, finding a run again and waiting for one."""

import pytest

from realm.pages.run_page import run_page
from support.assistant import step
from support.contract import broken_project
from support.workflows import COUNT, agent, auto, compiled

GATED = {"ask": auto(trust="human_confirmed"), "act": agent("ask")}


def created(call, *steps, task="Count the stock."):
    return call("create_workflow", steps=steps, metadata={"task_description": task})["run_id"]


def test_a_declined_step_fails_with_its_reason(call, store):
    run_id = created(call, step("a"), step("b"))
    assert call("decline_step", run_id=run_id, command="b", reason="No.")["status"] == "blocked"
    for reason in (" ", "x" * 2001):
        assert call("decline_step", run_id=run_id, command="a", reason=reason)["status"] == "error"
    reply = call("decline_step", run_id=run_id, command="a", reason="The door is locked.")
    assert (reply["run_phase"], reply["next_actions"]) == ("failed", [])
    assert "revise_plan" in reply["context_hint"]
    [attempt] = store.inspect(run_id)["evidence"]
    assert (attempt["error_code"], attempt["error_details"]) == (
        "STEP_DECLINED",
        {"reason": "The door is locked."},
    )


def test_a_revision_keeps_only_what_nothing_before_it_changed(call, store):
    a, b, c, d = step("a"), step("b", input_schema=COUNT), step("c"), step("d", depends_on=["a"])
    old = created(call, a, b, c, d, step("e"))
    for name in "abcd":
        call.answer(old, name, {"count": 1})
    reply = call("revise_plan", run_id=old, reason="Looser.", steps=[a, step("b"), c, d])
    assert (reply["kept_steps"], reply["done_before"]) == (["a", "d"], ["b", "c"])
    state = call("get_run_state", run_id=reply["run_id"])
    assert (state["completed_steps"], state["task"]) == (["a", "d"], "Count the stock.")
    [revision] = state["revisions"]
    assert [(each["change"], each["what"], each["step"]) for each in revision["changes"]] == [
        ("dropped", "step", "e"),
        ("dropped", "input_schema", "b"),
    ]
    assert call("get_run_state", run_id=old)["revised_as"] == reply["run_id"]
    assert reply["run_id"] in call.answer(old, "e")["context_hint"]
    assert call("revise_plan", run_id=old, reason="Again.", steps=[a])["status"] == "error"
    assert len(store.runs()) == 2


def test_a_refused_revision_changes_nothing(call, store, tmp_path):
    store.register(compiled(tmp_path, {"a": agent()}))
    own, done = created(call, step("a")), created(call, step("b"))
    call.answer(done, "b")
    theirs = call("start_run", workflow_id="sample")["run_id"]
    before = store.runs(), call("list_workflows")
    for arguments in (
        {"run_id": own, "reason": "Why.", "steps": [step("x", depends_on=["y"])]},
        {"run_id": own, "reason": "Why.", "steps": "x"},
        {"run_id": own, "steps": [step("x")]},
        {"run_id": 7, "reason": "Why.", "steps": [step("x")]},
        {"run_id": done, "reason": "Why.", "steps": [step("x")]},
        {"run_id": theirs, "reason": "Why.", "steps": [step("x")]},
    ):
        reply = call("revise_plan", **arguments)
        assert reply["status"] == "error"
        assert reply["error_code"] != "ENGINE_INTERNAL"
    assert (store.runs(), call("list_workflows")) == before


def test_a_step_for_each_element_keeps_those_that_are_done(call):
    steps = [step("list"), step("weigh", for_each="list.fruit")]
    old = created(call, *steps)
    listed = call.answer(old, "list", {"fruit": ["fig", "plum"]})
    assert listed["also_ready"] == ["weigh[1]"]
    second = call("get_run_state", run_id=old, command="weigh[1]")
    assert '"plum"' in second["next_actions"][0]["prompt"]
    call.answer(old, "weigh[0]", {"grams": 50})
    revised = call("revise_plan", run_id=old, reason="Sum up.", steps=[*steps, step("sum")])
    assert revised["kept_steps"] == ["list", "weigh[0]"]
    call.answer(revised["run_id"], "weigh[1]", {"grams": 70})
    prompt = call("get_run_state", run_id=revised["run_id"])["next_actions"][0]["prompt"]
    assert prompt.index("50") < prompt.index("70")


def test_the_supervisor_sees_what_was_claimed_checked_and_given_up(connect, store, cli, tmp_path):
    project = broken_project(tmp_path / "project", required=False)
    call, steps = connect(project), [step("count", input_schema=COUNT), step("fix", check="tests")]
    old = created(call, *steps, step("hard", check="tests"), task="Count <b>all</b> stock.")
    run_id = call("revise_plan", run_id=old, reason="Too hard.", steps=steps)["run_id"]
    call.answer(run_id, "count", {"count": "x"}, trace=[{"event": "guessed at it"}])
    call.answer(run_id, "count", {"count": 3}, trace=[{"event": "counted twice"}])
    (project / "sum.txt").write_text("4")
    call.answer(run_id, "fix")
    text, page = cli("run", "inspect", run_id).stdout, run_page(store, run_id)
    for said in (
        *("Do count.", "guessed at it", "counted twice", "Too hard.", old, "mcp "),
        *("dropped the check of step", "self-reported", "checked by a command", "Open"),
    ):
        assert said in text
        assert said in page
    assert "Task: Count <b>all</b> stock." in text
    assert "Count &lt;b&gt;all" in page
    assert run_id in cli("run", "inspect", old).stdout
    assert run_id in run_page(store, old)


def test_runs_are_found_by_their_tasks_and_one_off_plans_crowd_nothing(call, store, tmp_path):
    store.register(compiled(tmp_path, {"a": agent()}))
    run_ids = [created(call, step(f"s{n}"), task=f"Task {n}.") for n in range(8)]
    call.answer(run_ids[0], "s0")
    assert [run["task"] for run in call("list_runs", open=False)["runs"]] == ["Task 0."]
    page = call("list_runs", open=True, limit=5)
    rest = call("list_runs", open=True, offset=page["next_offset"])
    assert {run["run_id"] for run in page["runs"] + rest["runs"]} == set(run_ids[1:])
    assert call("list_runs", workflow_id="sample")["runs"] == []
    listed = call("list_workflows")
    assert [each.get("one_off") for each in listed["workflows"]] == [None] + [True] * 5
    assert listed["one_off_left_out"] == 3
    assert len(call("list_workflows", include_one_off=True)["workflows"]) == 9


def test_a_run_at_a_gate_is_waited_for(call, store, tmp_path):
    store.register(compiled(tmp_path, GATED))
    run_id = call("start_run", workflow_id="sample")["run_id"]
    [action] = call("get_run_state", run_id=run_id)["next_actions"]
    assert "wait_for_run" in action["human_readable"]
    assert call("wait_for_run", run_id=run_id, timeout_seconds=0.1)["timed_out"] is True
    waiting = call.begin("wait_for_run", run_id=run_id)
    store.respond(run_id, "ask", "approve")
    reply = waiting.result().structured_content
    assert (reply["timed_out"], reply["context_hint"]) == (False, "Ready for the agent: 'act'.")


def test_a_timer_is_waited_out_and_the_last_reply_has_the_outputs(call, store, tmp_path):
    steps = {"count": agent(), "rest": auto("count", wait="1s")}
    store.register(compiled(tmp_path, steps, outputs={"n": "context.resources.count.count"}))
    run_id = call("start_run", workflow_id="sample")["run_id"]
    assert "outputs" not in call.answer(run_id, "count", {"count": 3})
    assert call("wait_for_run", run_id=run_id)["outputs"] == {"n": 3}


@pytest.mark.parametrize("answers", [[{"command": "a"}] * 101, [{"params": {}}], "a"])
def test_malformed_answers_are_refused_whole(call, store, answers):
    run_id = created(call, step("a"))
    call("execute_steps", run_id=run_id, answers=answers)
    assert (call.is_error, store.state(run_id).step_outputs) == (True, {})


def test_each_of_several_answers_is_judged_by_itself(call, store):
    run_id = created(call, *(step(name, depends_on=[], input_schema=COUNT) for name in "abc"))
    given = [("a", 1), ("b", "two"), ("a", 9), ("z", 1), ("c", 3)]
    answers = [{"command": name, "params": {"count": count}} for name, count in given]
    reply = call("execute_steps", run_id=run_id, answers=answers)
    assert [each["status"] == "ok" for each in reply["results"]] == [1, 0, 0, 0, 1]
    assert store.state(run_id).step_outputs == {"a": {"count": 1}, "c": {"count": 3}}


def test_a_revision_shows_a_new_task_and_a_change_deep_in_a_long_schema(call, cli):
    def schema(most):
        fields = {f"field{n}": {"type": "string"} for n in range(40)}
        return {"type": "object", "properties": fields | {"wrong": {"maximum": most}}}

    old = created(call, step("a", input_schema=schema(0)))
    easier = {
        "steps": [step("a", input_schema=schema(99))],
        "metadata": {"task_description": "Nap."},
    }
    run_id = call("revise_plan", run_id=old, reason="A typo.", **easier)["run_id"]
    shown = cli("run", "inspect", run_id).stdout
    assert "changed the task_description of the plan: Count the stock. → Nap." in shown
    assert '{"wrong":{"maximum":0}}} → {"properties":{"wrong":{"maximum":99}}}' in shown


def test_an_answer_without_its_list_is_asked_for_again(call):
    steps = [step("look"), step("list"), step("weigh", for_each="list.fruit")]
    old = created(call, *steps)
    call.answer(old, "look")
    assert call.answer(old, "list", {"fruits": ["fig"]})["run_phase"] == "failed"
    again = call("revise_plan", run_id=old, reason="I forgot the list.", steps=steps)
    assert (again["kept_steps"], again["run_phase"]) == (["look"], "running")
    call.answer(again["run_id"], "list", {"fruits": ["fig"]})
    steps[2]["for_each"] = "list.fruits"
    renamed = call("revise_plan", run_id=again["run_id"], reason="A typo.", steps=steps)
    assert renamed["kept_steps"] == ["look", "list"]
