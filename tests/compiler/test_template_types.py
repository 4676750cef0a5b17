"""Names, indexes, arithmetic and Jinja's filters keep their types, as do keys in input maps."""

import pytest

import realm
from realm_compiler.program.reads import reads
from support.workflows import agent, auto, compiled


def closed(required=None, **fields):
    schema = {"type": "object", "additionalProperties": False, "properties": fields}
    return schema | {"required": required or list(fields)}


TEXT, NUMBER = {"type": "string"}, {"type": "number"}
ROW = closed(name=TEXT, score=NUMBER)
FIELDS = {
    "rows": {"type": "array", "items": ROW},
    "by_name": {"type": "object", "additionalProperties": ROW},
    "grid": {"type": "array", "items": {"type": "array", "items": ROW}},
    "s": TEXT,
    "n": NUMBER,
}
PARAMS = closed(list(FIELDS), **FIELDS, note=TEXT)


def reports(folder, step, schema=PARAMS):
    try:
        found = compiled(folder, {"a": step}, params_schema=schema).warnings
    except realm.RealmError as error:
        found = error.diagnostics
    return [(each.code, each.did_you_mean) for each in found]


FIELD, TYPE = ("UNKNOWN_FIELD", "name"), ("FILTER_WRONG_TYPE", None)


@pytest.mark.parametrize(
    ("template", "report"),
    [
        ("{% set r = ~rows | first %}{{ r.nmae }}", FIELD),
        ("{% if ~n %}{% set r = ~rows[0] %}{% endif %}{{ r.nmae }}", FIELD),
        ("{{ ~rows | map(attribute='nmae') }}", FIELD),
        ("{{ ~rows | selectattr('nmae') }}", FIELD),
        ("{{ ~rows | sort(attribute='score,nmae') }}", FIELD),
        ("{{ (~rows[1:] | reverse)[-1].nmae }}", FIELD),
        ("{{ ~by_name[~s].nmae }}", FIELD),
        ("{{ {'name': 1}.nmae }}", FIELD),
        ("{% for k, v in ~by_name | dictsort %}{{ v.nmae }}{% endfor %}", FIELD),
        ("{% for g in ~rows | groupby('score') %}{{ g.list[0].nmae }}{% endfor %}", FIELD),
        ("{% for r in ~rows if r.nmae %}{% endfor %}", FIELD),
        ("{{ ~rows[~s] }}", ("UNKNOWN_FIELD", None)),
        ("{% for r in ~rows %}{% set q = 1 %}{% endfor %}{{ q }}", ("UNKNOWN_ROOT", None)),
        ("{% set x = ~note %}{{ x }}", ("TEMPLATE_PATH_UNCERTAIN", None)),
        ("{% for k, v in ~by_name %}{% endfor %}", ("LOOP_WRONG_TYPE", None)),
        *((f"{{{{ {each} }}}}", TYPE) for each in ("~s + 1", "~n | length", "~n[1:]", "~s is odd")),
        ("{{ ~rows | map('upper') }}", TYPE),
        ("{{ ~rows | sum(attribute='name') }}", TYPE),
        ("{{ ~rows | json }}", ("INVALID_FILTER", "tojson")),
        ("{% set x = ~note %}{{ x | default('') }}{% if x %}{{ x }}{% endif %}", None),
        ("{{ (~rows | sum(attribute='score') / ~rows | count) | round(1) > 2 }}", None),
        ("{{ ~s[0] | upper }}{{ ~rows | map(attribute='name') | map('upper') | join }}", None),
        ("{% for i in range(~n) %}{{ ~rows[i].name }}{{ loop.previtem + 1 }}{% endfor %}", None),
    ],
)
def test_templates(tmp_path, template, report):
    step = agent(prompt=template.replace("~", "run.params."))
    assert reports(tmp_path, step) == [report] * bool(report)


@pytest.mark.parametrize(
    ("path", "guesses"),
    [
        ("run.params.by_name[item.name].score", []),
        ("run.params.rows[index].nmae", ["name"]),
        ("run.params.by_name[item.nmae]", ["name"]),
        ("run.params.rows[index + 1]", []),
        ("run.params.rows[index + 1].nmae", ["name"]),
    ],
)
def test_keys_in_input_maps(tmp_path, path, guesses):
    step = auto(handler="h", for_each="run.params.grid[run.params.n]", input_map={"v": path})
    assert reports(tmp_path, step) == [("INPUT_MAP_PATH_UNRESOLVABLE", each) for each in guesses]


def test_a_field_may_have_brackets_in_its_name(tmp_path):
    step = auto(handler="h", input_map={"v": "run.params['page[size]']"})
    assert reports(tmp_path, step, closed(**{"page[size]": NUMBER})) == []
    assert compiled(tmp_path, {"a": step}).plan


def test_keys_are_read_and_followed_in_a_run(tmp_path, home):
    steps = {"a": agent(for_each="run.params.grid[run.params.n]", prompt="{{ item }}")}
    workflow = compiled(tmp_path, steps)
    read = {each.path for each in reads(workflow.plan, workflow.plan.steps["a"])}
    assert read >= {("grid",), ("n",)}
    with realm.Realm(home, environ={}) as store:
        run = store.start(workflow, {"grid": [["a"], ["b", "c"]], "n": -1})
    assert [step.prompt for step in run.ready] == ["b", "c"]


def test_a_gate_opens_on_an_empty_list(tmp_path, home):
    gate = {"message": "Send? {{ run.params.issues | bullets }}"}
    workflow = compiled(tmp_path, {"a": auto(trust="human_confirmed", gate=gate)})
    with realm.Realm(home, environ={}) as store:
        run = store.start(workflow, {"issues": []})
    assert [each["display"] for each in run.pending_gates] == ["Send? "]
