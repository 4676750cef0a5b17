"""`for_each`, `repeat`, `outputs`, tool steps and model aliases."""

import pytest

import realm
from support.anthropic_server import MODEL, AnthropicServer, message, text
from support.tool_server import declaration
from support.workflows import COUNT, agent, auto, compiled, scripted

OK = {"type": "object", "required": ["ok"], "properties": {"ok": {"type": "boolean"}}}
FILES = {"files": [{"name": "a"}, {"name": "b.lock", "lock": True}, {"name": "c"}]}
TEXTS = ["src/lock.py", "uv.lock", "README"]
IMPATIENT = {"input_schema": COUNT, "validation_exhaustion": {"threshold": 1}}


def review(**keys):
    prompt = "{{ index }}: {{ item.name }}"
    return agent(for_each="run.params.files", where="not item.lock", prompt=prompt, **keys)


def refuse(store, run_id, step):
    with pytest.raises(realm.RealmError):
        store.submit(run_id, step, {})


def test_elements_are_answered_in_any_order_and_gathered_in_theirs(tmp_path, store):
    outputs = {
        "all": "context.resources.review.results",
        "either": {"$first": ["run.params.absent", {"$literal": "none"}]},
        "said": {"$template": "{{ context.resources.review.results | count }} files"},
    }
    run = store.start(compiled(tmp_path, {"review": review()}, outputs=outputs), FILES)
    assert [(step.name, step.prompt) for step in run.ready] == [
        ("review[0]", "0: a"),
        ("review[2]", "2: c"),
    ]
    for name in ("review", "review[1]"):
        refuse(store, run.run_id, name)
    store.submit(run.run_id, "review[2]", {"n": 2})
    done = store.submit(run.run_id, "review[0]", {"n": 0})
    assert done.outputs == {"all": [{"n": 0}, {"n": 2}], "either": "none", "said": "2 files"}


def test_a_failed_element_can_be_survived(tmp_path, store):
    flow = compiled(tmp_path, {"review": review(on_item_failure="continue", **IMPATIENT)})
    run_id = store.start(flow, FILES).run_id
    refuse(store, run_id, "review[0]")
    run = store.submit(run_id, "review[2]", {"count": 1})
    assert (run.phase, run.failed_elements) == ("completed", ("review[0]",))
    assert run.step_outputs["review"]["results"] == [None, {"count": 1}]
    assert run.step_outputs["review"]["failures"][0]["index"] == 0


def test_by_default_it_fails_the_step_and_resuming_keeps_finished_elements(tmp_path, store):
    run_id = store.start(
        compiled(tmp_path, {"review": review(**IMPATIENT)}), {"files": FILES["files"][:1] * 3}
    ).run_id
    store.submit(run_id, "review[0]", {"count": 0})
    refuse(store, run_id, "review[1]")
    assert store.state(run_id).phase == "failed"
    assert [step.name for step in store.resume(run_id, "review").ready] == [
        "review[1]",
        "review[2]",
    ]


@pytest.mark.parametrize(
    ("params", "phase"), [({"files": []}, "completed"), ({}, "failed"), (FILES, "failed")]
)
def test_an_empty_a_missing_and_a_long_list(tmp_path, store, params, phase):
    assert store.start(compiled(tmp_path, {"review": review(max_items=1)}), params).phase == phase


def polish(**critique):
    prompt = "Draft. {{ previous.critique.say | default: 'First try.' }}"
    steps = {"write": agent(prompt=prompt), "critique": agent("write", input_schema=OK, **critique)}
    return {"polish": {"repeat": {"max": 3, "until": "critique.ok == true"}, "steps": steps}}


@pytest.mark.parametrize(
    ("passes", "rounds", "converged"), [(1, 1, True), (2, 2, True), (9, 3, False)]
)
def test_a_group_repeats_until_it_passes_or_its_rounds_are_spent(
    tmp_path, store, passes, rounds, converged
):
    flow = compiled(
        tmp_path,
        polish(),
        outputs={"last": "context.resources.polish", "ok": "context.resources.polish.converged"},
    )
    assert flow.warnings == ()
    turns = {
        "polish.write": [{"answer": {"text": "t"}}],
        "polish.critique": [{"answer": {"ok": False, "say": "Shorter."}}],
        f"polish.{passes}.critique": [{"answer": {"ok": True}}],
    }
    run = store.drive(store.start(flow).run_id, scripted(tmp_path, turns))
    last = run.outputs["last"]
    assert (last["rounds"], last["converged"], last["write"]) == (rounds, converged, {"text": "t"})
    prompts = [
        e["prompt"] for e in store.inspect(run.run_id)["evidence"] if e["step_id"].endswith("write")
    ]
    assert prompts == ["Draft. First try.", "Draft. Shorter.", "Draft. Shorter."][:rounds]


def test_a_failure_inside_fails_the_group_and_the_run_can_resume(tmp_path, store):
    flow = compiled(
        tmp_path, polish(validation_exhaustion={"threshold": 1}) | {"after": auto("polish")}
    )
    run_id = store.submit(store.start(flow).run_id, "polish.1.write", {}).run_id
    refuse(store, run_id, "polish.1.critique")
    assert store.state(run_id).failed_steps == ("polish.1.critique", "polish")
    store.resume(run_id, "polish")
    assert (
        store.submit(run_id, "polish.1.critique", {"ok": True}).step_outputs["after"]["rounds"] == 1
    )


def test_a_gates_note_reaches_the_next_round(tmp_path, store):
    steps = {
        "write": agent(prompt="{{ previous.ask.note | default: 'Go.' }}"),
        "ask": auto(
            "write", trust="human_confirmed", gate={"message": "{{ context.resources.write.text }}"}
        ),
    }
    flow = compiled(
        tmp_path, {"g": {"repeat": {"max": 2, "until": "ask.choice == approve"}, "steps": steps}}
    )
    assert flow.warnings == ()
    run = store.submit(store.start(flow).run_id, "g.1.write", {"text": "Dear all"})
    assert run.pending_gates[0]["display"] == "Dear all"
    assert store.respond(run.run_id, None, "reject", note="Warmer.").ready[0].prompt == "Warmer."


def test_a_tool_step_makes_one_call_with_no_model(tmp_path, home):
    steps = {
        "say": auto(tool="test:echo", input_map={"text": {"$template": "Hi {{ run.params.who }}"}}),
        "fail": auto("say", tool="test:fail"),
    }
    with realm.Realm(home, environ={"TOKEN": "plum-7341"}) as store:
        run = store.start(
            compiled(tmp_path, steps, mcp_servers=[declaration()]), {"who": "plum-7341"}
        )
        assert "plum-7341" not in str(store.inspect(run.run_id)["evidence"])
    assert (run.step_outputs, run.failures[0].code) == (
        {"say": {"text": "Hi [REDACTED]"}},
        "MCP_TOOL_FAILED",
    )


def test_aliases_choose_each_steps_model_and_an_unbound_one_spends_nothing(tmp_path, home):
    flow = compiled(tmp_path, {"a": agent(), "b": agent("a", model="cheap")})
    choice = realm.ModelChoice("anthropic", MODEL)
    server = AnthropicServer(lambda _: message(text("{}")), models=(MODEL, "small"))
    with server as model, realm.Realm(home, environ=model.env) as store:
        run_id = store.start(flow).run_id
        with pytest.raises(realm.RealmError, match="'cheap' is not bound"):
            store.drive(run_id, realm.AgentOptions(choice))
        store.drive(run_id, realm.AgentOptions(choice, aliases={"cheap": "anthropic:small"}))
    assert [request["model"] for request in model.requests] == [MODEL, "small"]


@pytest.mark.parametrize(
    ("where", "items", "kept"),
    [
        ("item ends_with .lock", TEXTS, [1]),
        ("not item ends_with ['.lock', '.py']", TEXTS, [2]),
        ("item starts_with run.params.prefix", TEXTS, [0]),
        ("item contains lock", [*TEXTS, ["lock"], {"lock": 0}, None], [0, 1, 3, 4]),
        ("item contains 1", [[1], [2, None], []], [0]),
        ("item contains run.params.absent", TEXTS, []),
        ("item starts_with run.params.absent", TEXTS, None),
        ("item > 1000", [5000, "9000"], None),
    ],
)
def test_where_searches_text_lists_and_maps(tmp_path, store, where, items, kept):
    flow = compiled(tmp_path, {"s": agent(for_each="run.params.items", where=where)})
    run = store.start(flow, {"items": items, "prefix": "src/"})
    assert [step.name for step in run.ready] == [f"s[{index}]" for index in kept or ()]
    assert [each.code for each in run.failures] == ["CONDITION_UNDECIDABLE"] * (kept is None)


def test_a_round_fans_out_over_the_round_before_and_resumes_at_one_element(tmp_path, store):
    steps = {
        "fix": agent(
            for_each="previous.find.left", when="previous", prompt="Fix {{ item }}", **IMPATIENT
        ),
        "find": agent("fix", trigger_rule="none_failed"),
    }
    flow = compiled(
        tmp_path, {"g": {"repeat": {"max": 3, "until": "len(find.left) == 0"}, "steps": steps}}
    )
    assert flow.warnings == ()
    run = store.submit(store.start(flow).run_id, "g.1.find", {"left": ["a", "b"]})
    assert [(s.name, s.prompt) for s in run.ready] == [
        ("g.2.fix[0]", "Fix a"),
        ("g.2.fix[1]", "Fix b"),
    ]
    store.submit(run.run_id, "g.2.fix[0]", {"count": 0})
    refuse(store, run.run_id, "g.2.fix[1]")
    assert [step.name for step in store.resume(run.run_id, "g").ready] == ["g.2.fix[1]"]
    store.submit(run.run_id, "g.2.fix[1]", {"count": 1})
    group = store.submit(run.run_id, "g.2.find", {"left": []}).step_outputs["g"]
    assert (group["rounds"], group["converged"]) == (2, True)
    assert group["fix"]["results"] == [{"count": 0}, {"count": 1}]


def test_a_skipped_group_skips_what_follows_and_a_null_fallback_is_kept(tmp_path, store):
    steps = {"polish": polish()["polish"] | {"when": "run.params.go"}, "after": auto("polish")}
    rounds = {"$first": ["context.resources.polish.rounds", {"$literal": None}]}
    run = store.start(compiled(tmp_path, steps, outputs={"rounds": rounds}))
    assert (run.phase, run.outputs) == ("completed", {"rounds": None})
    assert {"polish", "after"} <= set(run.skipped_steps)


def test_a_tool_step_fans_out(tmp_path, store):
    say = auto(tool="test:echo", for_each="run.params.words", input_map={"text": "item"})
    flow = compiled(tmp_path, {"say": say}, mcp_servers=[declaration()])
    run = store.start(flow, {"words": ["a", "b"]})
    assert run.step_outputs["say"]["results"] == [{"text": "a"}, {"text": "b"}]
