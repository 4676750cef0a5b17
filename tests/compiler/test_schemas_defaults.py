import json

import pytest
from pydantic import BaseModel, Field

import realm
from realm_compiler.schemas import with_defaults
from realm_grammar.values import freeze
from realm_runtime.verify.bundle import verify
from support.authoring import compiled


def holding(**properties):
    return {"type": "object", "properties": properties}


ONE = {"type": "integer", "default": 1}


class Options(BaseModel):
    depth: int = 2
    note: str | None = None


class Params(BaseModel):
    made: Options = Field(default_factory=Options)
    stated: Options = Options(depth=3)
    maybe: Options | None = None
    many: list[Options] = []
    named: dict[str, Options] = {}


@pytest.mark.parametrize(
    "given", [{}, {"maybe": {}, "stated": {}}, {"many": [{"note": "a"}, {}], "named": {"a": {}}}]
)
def test_filling_agrees_with_pydantic(given):
    filled = with_defaults(freeze(Params.model_json_schema()), freeze(given))
    assert filled == Params(**given).model_dump()


@pytest.mark.parametrize(
    ("schema", "given", "filled"),
    [
        (holding(a=ONE, b=ONE), {"a": None}, {"a": None, "b": 1}),
        ({"allOf": [holding(a={"$ref": "#/$defs/a"})], "$defs": {"a": ONE}}, {}, {"a": 1}),
        (holding(a=ONE | {"default": None}, b=ONE | {"minimum": 2}), {}, {}),
        (holding(a=ONE | {"default": None, "nullable": True}), {}, {"a": None}),
        (holding(a=holding(b=ONE) | {"required": ["c"]}), {}, {}),
        (holding(a=ONE, next={"$ref": "#"}), {"next": {}}, {"a": 1, "next": {"a": 1}}),
        (holding(next={"$ref": "#", "default": {}}), {}, {"next": {}}),
        (holding(a=ONE, b=ONE) | {"not": {"required": ["a", "c"]}}, {"c": 0}, {"b": 1, "c": 0}),
        (holding(a=ONE), [], []),
        (None, {"a": 1}, {"a": 1}),
    ],
)
def test_filling(schema, given, filled):
    assert with_defaults(freeze(schema), freeze(given)) == filled


def workflow(params_schema, **more):
    step = {"description": "Delete.", "execution": "auto", "when": "not run.params.dry_run"}
    head = {"id": "w", "name": "W", "version": 1, "params_schema": params_schema}
    return json.dumps(head | {"steps": {"delete": step}} | more)


DRY = holding(dry_run={"type": "boolean", "default": True}) | {"additionalProperties": False}


def test_a_run_has_its_defaults_on_the_record(tmp_path):
    compiled(tmp_path, workflow(DRY | {"required": ["dry_run"]}))
    loaded = realm.compile_file(tmp_path)
    with realm.Realm(tmp_path / "home") as store:
        run = store.start(loaded, idempotency_key="k")
        assert run.skipped_steps == ("delete",)
        assert store.export(run.run_id)["events"][0]["params"] == {"dry_run": True}
        store.verify(run.run_id)
        for params in ({}, {"dry_run": True}):
            assert store.start(loaded, params, idempotency_key="k").run_id == run.run_id
        with pytest.raises(realm.RealmError, match="other params"):
            store.start(loaded, {"dry_run": False}, idempotency_key="k")
        assert store.runtime.judge_params(loaded.plan, {}) is None


def test_a_record_of_the_first_rules_verifies_though_its_schemas_were_laxer(tmp_path, monkeypatch):
    short = holding(a={"$ref": "#/$defs/text", "maxLength": 1}) | {"$defs": {"text": {}}}
    ask = {"description": "Ask.", "execution": "agent", "output_schema": short}
    compiled(tmp_path, workflow(holding(), steps={"ask": ask}))
    with realm.Realm(tmp_path / "home") as store:
        new = store.start(realm.compile_file(tmp_path)).run_id
        monkeypatch.setattr("realm_runtime.engine.starting.SEMANTICS_VERSION", 1)
        old = store.start(realm.compile_file(tmp_path)).run_id
        with monkeypatch.context() as laxer:
            laxer.setattr("realm_runtime.validation.violations", lambda *_: [])
            assert store.submit(old, "ask", {"a": "long"}).phase == "completed"
        assert verify(store.export(old)).not_judged == (1,)
        with pytest.raises(realm.RealmError, match="more than 1 characters"):
            store.submit(new, "ask", {"a": "long"})


def test_the_compiler_knows_that_a_default_is_present(tmp_path):
    hook = {"type": "webhook", "auth": {"mode": "none"}, "params_map": {"who": "body.who"}}
    schema = holding(dry_run=DRY["properties"]["dry_run"], who={"type": "string"})
    schema |= {"additionalProperties": False}
    ask = {"description": "Ask.", "execution": "agent", "prompt": "{{ run.params.dry_run }}"}
    for required in ([], ["dry_run"]):
        text = workflow(schema | {"required": required}, trigger=hook, steps={"ask": ask})
        assert not compiled(tmp_path, text).diagnostics
    assert compiled(tmp_path, text.replace(', "default": true', "")).diagnostics


@pytest.mark.parametrize(("default", "told"), [("yes", ["error"]), (None, [])])
def test_a_default_that_does_not_fit_is_an_error(tmp_path, default, told):
    found = compiled(tmp_path, workflow(holding(dry_run={"type": "boolean", "default": default})))
    assert [each.severity for each in found.diagnostics] == told
