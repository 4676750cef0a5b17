"""A value that is not there fails its step before any call, unless the plan allows for that."""

import pytest

import realm
from support.workflows import agent, auto, compiled

OPTIONAL = {
    "type": "object",
    "properties": {"id": {}, "inner": {"type": "object", "properties": {"id": {}}}},
}
PARAMS = {"properties": {"optional": {}, "list": {"type": "array", "items": OPTIONAL}}}
ID = "context.resources.a.id"


@pytest.fixture
def sent(store, tmp_path):
    """What the handler of the step `send` was called with, or else the code of its failure."""
    calls = []

    def run(steps, source, params=None, **keys):
        send = auto(*steps, handler="send", input_map={"id": source}, **keys)
        flow = compiled(tmp_path, steps | {"send": send}, params_schema=PARAMS)
        with realm.Realm(tmp_path / "home", environ={}, handlers=handlers) as own:
            ended = own.start(flow, params)
        return calls or ended.failures[-1].code

    handlers = {
        "send": lambda given, _: calls.append(given) or {},
        "find": lambda *_: {"inner": {}, "none": None},
    }
    return run


FOUND = auto(handler="find")
DECLARED = FOUND | {"output_schema": OPTIONAL}
SKIPPED = FOUND | {"when": "run.params.never"}


@pytest.mark.parametrize(
    ("steps", "source", "keys"),
    [
        ({"a": FOUND}, ID, {}),
        ({"a": FOUND}, {"$template": "/records/{{ context.resources.a.id }}"}, {}),
        ({"a": DECLARED}, {"$template": "/records/{{ context.resources.a.id }}"}, {}),
        ({"a": DECLARED}, "context.resources.a.ID", {}),
        ({"a": FOUND}, {"nested": {"$first": [ID, "run.params.optional"]}}, {}),
        ({"g": {"steps": {"a": FOUND}}}, "context.resources.g.a.id", {}),
        ({"a": FOUND}, "context.resources.a.none.id", {}),
        (
            {"a": auto(command=["false"]), "b": auto()},
            "context.resources.a.stdout",
            {"trigger_rule": "one_success"},
        ),
        ({}, "run.params.other", {}),
        ({}, "run.params.list[1]", {}),
        ({}, "item.other", {"for_each": "run.params.list"}),
        (
            {"a": auto(handler="find", output_schema={"required": ["id"]})},
            ID,
            {"trigger_rule": "all_done"},
        ),
    ],
)
def test_a_missing_value_is_not_left_out_of_a_call(sent, steps, source, keys):
    assert sent(steps, source, {"list": [{}]}, **keys) in (
        "VALUE_MISSING",
        "FOR_EACH_ELEMENT_FAILED",
    )


@pytest.mark.parametrize(
    ("steps", "source", "keys"),
    [
        ({"a": DECLARED}, ID, {}),
        ({"a": DECLARED}, "context.resources.a.inner.id", {}),
        ({"a": SKIPPED}, ID, {"trigger_rule": "none_failed"}),
        ({"a": DECLARED, "p": auto("a")}, "context.resources.p.id", {}),
        ({"a": DECLARED, "m": auto("a", output_map={"key": ID})}, "context.resources.m.key", {}),
        ({"g": {"steps": {"a": DECLARED}}}, "context.resources.g.a.id", {}),
        ({"g": {"steps": {"a": SKIPPED}}}, "context.resources.g.a.id", {}),
        ({"r": {"repeat": {"max": 2}, "steps": {"a": DECLARED}}}, "context.resources.r.a.id", {}),
        ({}, "run.params.optional", {}),
        ({}, "run.params.list[0].id", {}),
        ({}, "item.id", {"for_each": "run.params.list"}),
    ],
)
def test_an_optional_or_skipped_value_is_left_out(sent, steps, source, keys):
    assert sent(steps, source, {"list": [{}]}, **keys) == [{}]


@pytest.mark.parametrize(
    ("prompt", "code"),
    [
        ("Is it risky? {{ context.resources.a.text }}", "VALUE_MISSING"),
        ("{% if context.resources.a.pages > 5 %}Be brief.{% endif %}", "CONDITION_UNDECIDABLE"),
    ],
)
def test_nobody_is_sent_a_prompt_with_a_gap(store, tmp_path, prompt, code):
    run = store.start(compiled(tmp_path, {"a": auto(), "judge": agent("a", prompt=prompt)}))
    assert (run.phase, run.ready, run.failures[0].code) == ("failed", (), code)


def test_outputs_with_a_gap_fail_the_run(store, tmp_path):
    run = store.start(compiled(tmp_path, {"a": auto()}, outputs={"id": ID}))
    assert (run.phase, f"{ID} is missing" in run.reason) == ("failed", True)


def test_a_first_step_with_no_prompt_is_sent_the_params(store, tmp_path):
    steps = {"judge": agent(), "each": agent(for_each="run.params.all"), "later": agent("judge")}
    run = store.start(compiled(tmp_path, steps), {"ticket": "It broke.\n```", "all": ["x", "y"]})
    judge, first, _ = (step.prompt for step in run.ready)
    assert '```json\n{\n  "ticket": "It broke.\\n```",' in judge
    assert ("It broke." in first, '"y"' in first) == (True, False)
    assert "It broke." not in store.submit(run.run_id, "judge", {}).ready[-1].prompt


def test_an_answer_with_no_schema_must_have_what_others_need(store, tmp_path):
    steps = {
        "scan": agent(),
        "page": auto(
            "scan", when="scan.severity >= 7", output_map={"a": "context.resources.scan.cause"}
        ),
        "log": agent(
            "scan",
            prompt="{{ context.resources.scan.host.name }} {{ context.resources.scan.x | d('') }}",
        ),
    }
    run = store.start(compiled(tmp_path, steps))
    for answer in ({"Severity": 10}, {"severity": "10"}):
        with pytest.raises(realm.RealmError, match="severity"):
            store.submit(run.run_id, "scan", answer | {"host": {"name": "a"}})
    with pytest.raises(realm.RealmError, match="'name'"):
        store.submit(run.run_id, "scan", {"severity": 1, "host": {}})
    run = store.submit(run.run_id, "scan", {"severity": 1, "host": {"name": "a"}, "more": 1})
    assert run.ready[0].prompt == "a "


@pytest.mark.parametrize(
    ("when", "answer"),
    [
        ("a.risky", {"error": "I cannot assess this."}),
        ("a.risk == 'high'", {"risk": None}),
        ("a.risk == 'high'", {"risk": ["high"]}),
        ("a.amount > 50 or a.risky", {"amount": 5}),
    ],
)
def test_an_answer_cannot_skip_a_gate_by_leaving_its_field_out(store, tmp_path, when, answer):
    steps = {"a": agent(), "ask": auto("a", when=when, gate=True)}
    run_id = store.start(compiled(tmp_path, steps)).run_id
    with pytest.raises(realm.RealmError, match="risk"):
        store.submit(run_id, "a", answer)


def test_a_near_miss_in_a_condition_is_refused_under_an_open_schema(tmp_path):
    params = {"properties": {"dry_run": {"type": "boolean"}, "items": {}}}
    with pytest.raises(realm.RealmError, match="Did you mean 'dry_run'"):
        compiled(tmp_path, {"wipe": auto(when="not run.params.dryrun")}, params_schema=params)
    assert compiled(tmp_path, {"wipe": auto(when="run.params.item")}, params_schema=params).plan
