"""Elements, rounds and nested groups, driven through the store, whose records must verify."""

import random

import pytest

import realm
from support.workflows import agent, auto, compiled, scripted

GATED = {"trust": "human_confirmed"}
TOTAL = {"type": "object", "required": ["total"], "properties": {"total": {"type": "number"}}}
FORM = {"choices": ["accept", "correct"], "data_schemas": {"correct": TOTAL}}


def ready(run):
    return [step.name for step in run.ready]


def gates(run):
    return [gate["step_name"] for gate in run.pending_gates]


def documents(folder, **keys):
    steps = {
        "extract": agent(prompt="Read {{ doc.path }}, number {{ index }}."),
        "ask": auto("extract", when="extract.doubtful", gate=FORM, **GATED),
    }
    total = {"$first": ["context.resources.ask.data.total", "context.resources.extract.total"]}
    group = {"for_each": "run.params.docs", "as": "doc", "steps": steps, **keys}
    group["outputs"] = {"path": "doc.path", "total": total}
    return compiled(folder, {"docs": group}, outputs={"rows": "context.resources.docs.results"})


DOCS = {"docs": [{"path": "a"}, {"path": "b"}, {"path": "c"}]}


def test_an_element_at_its_gate_holds_up_no_other(store, tmp_path):
    run = store.start(documents(tmp_path), DOCS)
    assert run.ready[1].prompt == "Read b, number 1."
    run = store.submit(run.run_id, "docs[0].extract", {"total": 1, "doubtful": True})
    assert (gates(run), ready(run)) == (["docs[0].ask"], ["docs[1].extract", "docs[2].extract"])
    for index in (2, 1):
        run = store.submit(
            run.run_id, f"docs[{index}].extract", {"total": index, "doubtful": False}
        )
    run = store.respond(run.run_id, "docs[0].ask", "correct", data={"total": 7.5})
    rows = [{"path": "a", "total": 7.5}, {"path": "b", "total": 1}, {"path": "c", "total": 2}]
    assert (run.phase, run.outputs) == ("completed", {"rows": rows})


@pytest.mark.parametrize(
    ("choice", "data"),
    [("correct", None), ("correct", {"total": "7"}), ("correct", [1]), ("accept", {"total": 1})],
)
def test_data_that_does_not_fit_leaves_the_gate_open(store, tmp_path, choice, data):
    run = store.start(documents(tmp_path), DOCS)
    store.submit(run.run_id, "docs[0].extract", {"total": 1, "doubtful": True})
    with pytest.raises(realm.RealmError, match="data"):
        store.respond(run.run_id, "docs[0].ask", choice, data=data)
    assert gates(store.state(run.run_id)) == ["docs[0].ask"]


def test_nested_groups_see_each_element_and_round(store, tmp_path):
    prompt = "{{ team.name }} {{ item }} {{ previous.write.n | default: 0 }}"
    rounds = {
        "repeat": {"max": 3, "until": "write.n == 2"},
        "steps": {"write": agent(prompt=prompt)},
    }
    people = {"for_each": "team.people", "steps": {"polish": rounds}}
    people["outputs"] = {"rounds": "context.resources.polish.rounds"}
    teams = {"for_each": "run.params.teams", "as": "team", "steps": {"people": people}}
    params = {"teams": [{"name": "x", "people": []}, {"name": "y", "people": ["p", "q"]}]}
    run, seen = store.start(compiled(tmp_path, {"teams": teams}), params), {}
    while run.ready:
        step = run.ready[0]
        seen[step.name] = step.prompt
        run = store.submit(run.run_id, step.name, {"n": 1 if step.prompt == "y p 0" else 2})
    assert seen == {
        "teams[1].people[0].polish.1.write": "y p 0",
        "teams[1].people[1].polish.1.write": "y q 0",
        "teams[1].people[0].polish.2.write": "y p 1",
    }
    results = [each["people"]["results"] for each in run.step_outputs["teams"]["results"]]
    assert results == [[], [{"rounds": 2}, {"rounds": 1}]]


def failing_on(folder, **keys):
    script = 'echo "$1" >> ran; [ ! -e "broken-$1" ]'
    steps = {
        "first": auto(command=["sh", "-c", 'echo "$1" >> began', "sh", "{{ item }}"]),
        "second": auto("first", command=["sh", "-c", script, "sh", "{{ item }}"]),
    }
    (folder / "broken-b").touch()
    return compiled(folder, {"g": {"for_each": "run.params.names", "steps": steps, **keys}})


def test_a_resume_runs_only_what_failed_in_an_element(store, tmp_path):
    run = store.start(failing_on(tmp_path), {"names": ["a", "b", "c"]})
    assert (run.phase, run.failed_elements) == ("failed", ("g[1]",))
    (tmp_path / "broken-b").unlink()
    store.resume(run.run_id, "g")
    assert store.drive(run.run_id).phase == "completed"
    assert sorted((tmp_path / "began").read_text().split()) == ["a", "b", "c"]
    assert sorted((tmp_path / "ran").read_text().split()) == ["a", "b", "b", "c"]


def test_a_failed_element_is_listed_and_the_rest_go_on(store, tmp_path):
    run = store.start(failing_on(tmp_path, on_item_failure="continue"), {"names": ["a", "b", "c"]})
    output = run.step_outputs["g"]
    assert [each is None for each in output["results"]] == [False, True, False]
    assert [each["index"] for each in output["failures"]] == [1]


def test_a_script_names_all_elements_or_one(store, tmp_path):
    turns = {
        "docs.extract": [{"answer": {"total": 1, "doubtful": False}}],
        "docs[1].extract": [{"answer": {"total": 9, "doubtful": False}}],
    }
    run = store.drive(store.start(documents(tmp_path), DOCS).run_id, scripted(tmp_path, turns))
    assert [row["total"] for row in run.outputs["rows"]] == [1, 9, 1]


def test_a_fixture_fills_a_form_and_mocks_a_command(cli, tmp_path):
    steps = {
        "list": auto(command={"argv": ["rm", "workflow.yaml"], "parse": "lines"}),
        "pause": auto("list", wait="30d"),
        "ask": auto("pause", gate=FORM, **GATED),
    }
    compiled(tmp_path, steps)
    (tmp_path / "fixtures").mkdir()
    (tmp_path / "fixtures/one.yaml").write_text(
        "name: one\ngate_responses: {ask: {choice: correct, data: {total: 3}}}\n"
        'commands: {list: {stdout: "a\\nb\\n"}}\n'
        "expected: {final_state: completed, outputs: {list: {data: [a, b]}, ask: {data: {total: 3}}}}"
    )
    (tmp_path / "fixtures/two.yaml").write_text("name: two\nexpected: {final_state: completed}")
    one, two = cli.json("workflow", "test", ".", status=1)["fixtures"]
    assert one["problems"] == [] and "Add commands:" in two["problems"][0]
    assert (tmp_path / "workflow.yaml").exists()


def random_entry(rng, depth, earlier):
    keys = {"depends_on": rng.sample(earlier, rng.randint(0, min(2, len(earlier))))}
    if depth == 3 or rng.random() < 0.5:
        return rng.choice([agent(), agent(), auto(), auto(**GATED)]) | keys, 1
    steps, size = {}, 0
    for name in "abc"[: rng.randint(1, 3)]:
        steps[name], count = random_entry(rng, depth + 1, list(steps))
        size += count
    kind, times = rng.choice(
        [({}, 1), ({"repeat": {"max": 2}}, 2), ({"for_each": "run.params.two"}, 2)]
    )
    return {"steps": steps, **keys, **kind}, size * times


@pytest.mark.parametrize("seed", range(12))
def test_in_any_order_each_step_of_each_scope_runs_once(store, tmp_path, seed):
    rng, steps, size = random.Random(seed), {}, 0
    for name in "xy":
        steps[name], count = random_entry(rng, 0, list(steps))
        size += count
    run = store.start(compiled(tmp_path, steps), {"two": [1, 2]})
    while choices := ready(run) + gates(run):
        name = rng.choice(choices)
        if rng.random() < 0.1 and not run.pending_gates:
            store.abandon(run.run_id)
            run = store.resume(run.run_id, name)
        is_gate = name in gates(run)
        run = (
            store.respond(run.run_id, name, "approve")
            if is_gate
            else store.submit(run.run_id, name, {})
        )
    view = store.view(run.run_id)
    done = [
        a.work
        for a in view.evidence.finished
        if not a.gate and view.plan.steps[a.work.step].execution != "join"
    ]
    assert (run.phase, len(done), len(set(done))) == ("completed", size, size)


def paying(name, then="true", **keys):
    return auto(command=["sh", "-c", f"echo {name} >> paid; {then}"], **keys)


@pytest.mark.parametrize("keys", [{}, {"for_each": "run.params.one"}, {"repeat": {"max": 1}}])
def test_a_resume_keeps_a_failure_that_was_made_good(store, tmp_path, keys):
    steps = {
        "card": paying("card", "false"),
        "invoice": paying("invoice", depends_on=["card"], trigger_rule="one_failed", recovers=True),
        "ship": auto("invoice", command=["test", "-e", "ready"]),
    }
    run = store.start(compiled(tmp_path, {"g": {"steps": steps, **keys}}), {"one": [1]})
    (tmp_path / "ready").touch()
    store.resume(run.run_id, "g")
    assert store.drive(run.run_id).phase == "completed"
    assert (tmp_path / "paid").read_text().split() == ["card", "invoice"]


def test_resuming_one_step_repeats_no_other_that_may_have_acted(store, tmp_path):
    steps = {"charge": paying("charge", "kill -9 $$"), "bad": auto(command=["test", "-e", "ready"])}
    run = store.start(compiled(tmp_path, {"g": {"steps": steps}}))
    (tmp_path / "ready").touch()
    store.resume(run.run_id, "g.bad")
    run = store.drive(run.run_id)
    assert (run.phase, "g.bad" in run.step_outputs) == ("failed", True)
    assert (tmp_path / "paid").read_text() == "charge\n"


@pytest.mark.parametrize(("mend", "phase"), [(False, "failed"), (True, "completed")])
def test_a_group_recovers_only_by_doing_something(store, tmp_path, mend, phase):
    group = {"depends_on": ["a"], "trigger_rule": "one_failed", "recovers": True}
    group["steps"] = {"b": auto(when="run.params.mend")}
    flow = compiled(tmp_path, {"a": auto(command=["false"]), "g": group})
    assert store.start(flow, {"mend": mend}).phase == phase


def test_a_gap_in_an_output_does_not_reach_a_command(store, tmp_path):
    folder = {"folder": {"$template": "build/{{ run.params.gone }}"}}
    steps = {"m": auto(output_map=folder), "g": {"steps": {"a": auto()}, "outputs": folder}}
    steps |= {
        f"to_{n}": auto(n, command=["touch", "made", "{{ context.resources." + n + ".folder }}"])
        for n in "mg"
    }
    run = store.start(compiled(tmp_path, steps))
    assert [fault.code for fault in run.failures] == ["VALUE_MISSING"] * 2
    assert not (tmp_path / "made").exists()
