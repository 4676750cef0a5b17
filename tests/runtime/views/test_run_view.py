"""A view shows a run as it was, whatever happens to the run afterwards."""

import copy
import pickle
from dataclasses import asdict, replace
from unittest.mock import Mock

import pytest

import realm
from realm_runtime.interpreter.commands import Take
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.state import RunState
from realm_runtime.system import clock
from support import bank
from support.cli import tried
from support.workflows import agent, auto, compiled, write_workflow

CODE = """
import realm

def lookup(params, context, tries=[]):
    if context.run_id not in tries:
        tries.append(context.run_id)
        raise realm.StepError("Not found.")
    return {"name": "alice"}

handlers = {"lookup": lookup, "echo": lambda params, context: params, "fail": lambda *_: 1 / 0}
"""


@pytest.fixture
def flow(tmp_path):
    (tmp_path / "code.py").write_text(CODE)
    return lambda steps, **top: compiled(tmp_path, steps, extensions="code.py", **top)


def test_past_inputs_and_prompts_are_what_they_were(store, flow):
    name = "{{ context.resources.lookup.name | default('nobody') }}"
    both = {"depends_on": ["lookup"], "trigger_rule": "all_done"}
    steps = {
        "lookup": auto(handler="lookup"),
        "mail": auto(handler="echo", input_map={"to": {"$template": name}}) | both,
        "greet": agent(prompt=f"Greet {name}.") | both,
    }
    run_id = store.start(flow(steps | {"wait": agent()})).run_id
    store.submit(run_id, "greet", {})
    store.abandon(run_id)
    store.resume(run_id, "lookup")
    assert store.drive(run_id).step_outputs["lookup"] == {"name": "alice"}
    [mail] = (each for each in store.inspect(run_id)["evidence"] if each["step_id"] == "mail")
    assert mail["input_summary"] == mail["resolved_params"] == {"to": "nobody"}
    assert store.prompts_of(run_id)["greet"] == "Greet nobody."


def test_ready_lists_every_element(store, flow):
    each = agent(for_each="run.params.list", max_items=3000, prompt="Say {{ item }}.")
    run = store.start(flow({"say": each}), {"list": list(range(3000))})
    assert [step.name for step in run.ready] == [f"say[{n}]" for n in range(3000)]
    assert run.ready[-1] == realm.ReadyStep("say[2999]", "Say 2999.", None)


def test_a_snapshot_does_not_follow_its_run(store, flow):
    steps = {"a": agent(), "b": agent("a", prompt="After {{ context.resources.a.n }}.")}
    first = store.start(flow(steps))
    second = store.submit(first.run_id, "a", {"n": 1})
    last = store.submit(first.run_id, "b", {"n": 2})
    assert ([step.name for step in first.ready], first.step_outputs) == (["a"], {})
    assert (second.phase, second.ready[0].prompt) == ("running", "After 1.")
    assert (second.step_outputs, last.phase) == ({"a": {"n": 1}}, "completed")


def test_a_snapshot_waits_for_a_busy_run_only_once(store, flow):
    steps = {"a": agent(for_each="run.params.items", prompt="{{ item }}")}
    view = store.view(store.start(flow(steps), {"items": [1, 2, 3]}).run_id)
    view._lock = busy = Mock(**{"acquire.return_value": False})
    assert [view.prompt(work).text for work in view.ready] == ["1", "2", "3"]
    assert busy.acquire.call_count == 1


def test_a_mistyped_choice_runs_no_step(cli, store, flow):
    run_id = store.start(
        flow({"ask": auto(trust="human_confirmed"), "a": agent(), "b": auto("a")})
    ).run_id
    store.submit(run_id, "a", {}, advance=False)
    with store.runtime.edit(run_id) as edit:
        fence = edit.do(Take(Work("b"), store.actor))[0].seq
    store.runtime.surrender(run_id, [fence])
    assert "is not a choice" in tried(cli, "run", "respond", run_id, "--choice", "aprove").text
    assert store.state(run_id).owed == ("b",)


def test_a_snapshot_is_a_plain_dataclass(store, flow):
    run = store.start(flow({"a": agent()}))
    assert pickle.loads(pickle.dumps(store.state(run.run_id))) == copy.deepcopy(run) == run
    assert asdict(store.state(run.run_id))["ready"][0]["name"] == "a"
    assert replace(store.state(run.run_id), reason="Why.").phase == "running"
    assert not hasattr(run, "nothing")


def test_answering_step_by_step_folds_each_event_once(store, flow, monkeypatch):
    names = [f"s{n}" for n in range(40)]
    run = store.start(flow({name: agent(*names[n - 1 : n]) for n, name in enumerate(names)}))
    folded, apply = [], RunState.apply
    monkeypatch.setattr(RunState, "apply", lambda *given: folded.append(apply(*given)))
    while run.ready:
        run = store.submit(run.run_id, run.ready[0].name, {"saw": run.ready[0].prompt[:5]})
    assert (run.phase, len(folded)) == ("completed", len(names) + 1)


def test_a_failed_run_is_listed_with_the_steps_that_it_reached(cli, store, flow):
    later = {name: auto(before) for before, name in zip("abcd", "bcde", strict=True)}
    store.start(flow({"a": auto(handler="fail")} | later))
    assert " 1/5" in tried(cli, "run", "list").text


def test_the_history_says_who_did_what(cli, store, tmp_path):
    keys = bank.open_bank(tmp_path, {"pay": ["ctrl_c", "killed_after"]})
    path = write_workflow(tmp_path, {"pay": auto(handler="pay")}, **keys)
    run_id = store.start(realm.compile_file(path), advance=False).run_id
    for who, *words in (
        ("ann", "advance"),
        ("bob", "reclaim", "--step", "pay", "--force"),
        ("cat", "advance"),
        ("dan", "abandon"),
        ("eve", "resume", "--from", "pay"),
    ):
        tried(cli, "run", words[0], run_id, *words[1:], env={"REALM_OPERATOR": who})
    assert [(each.kind, each.actor["by"]) for each in store.view(run_id).history[1:]] == [
        ("claimed", "ann"),
        ("interrupted", "ann"),
        ("reclaimed", "bob"),
        ("claimed", "cat"),
        ("cancelled", "cat"),
        ("abandoned", "dan"),
        ("resumed", "eve"),
    ]
    assert "Reclaimed: pay" in tried(cli, "run", "inspect", run_id).text


def test_every_surface_names_the_same_way_on(cli, store, flow):
    run_id = store.start(flow({"a": auto(handler="echo")}), advance=False).run_id
    [move] = store.state(run_id).next_moves
    assert move.command == f"realm run advance {run_id}"
    assert move.command in tried(cli, "run", "list", "--stuck", "--older-than", "0s").text
    assert move.command in tried(cli, "run", "inspect", run_id).text


def test_a_run_is_queued_only_while_a_background_driver_is_due(store, tmp_path, monkeypatch):
    flow, engine = compiled(tmp_path, {"a": auto()}), store.runtime
    run_id = engine.start(flow.plan, flow.origin, {}, store.actor, None, queue="workers").run_id

    def status_flags():
        found = store.view(run_id).status_flags
        return found.flags, found.needs_attention

    assert status_flags() == (("queued",), False)
    engine.outbox.park(run_id, engine.outbox.head(run_id), None, is_at_rest=False)
    assert status_flags() == (("stopped",), True)
    engine.outbox.handed_over(run_id, "workers", engine.outbox.head(run_id))
    assert status_flags() == (("queued",), False)
    later = clock.now() + 5 * 60_000
    monkeypatch.setattr(clock, "now", lambda: later)
    assert status_flags() == (("stopped",), True)
