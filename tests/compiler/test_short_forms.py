"""A short workflow is its long spelling: the same plan, and mistakes told where they stand."""

import json
import random

import jsonschema_rs
import pytest
import yaml

import realm
from support.short import flow, saved

SHORT = """
params: {ticket: string, tone: string = friendly}
mcp_servers: [{id: desk, command: desk}, {id: far, url: 'https://far.example/mcp'}]
steps:
  triage:
    prompt: '{{ params.ticket }}'
    returns: {team: billing | tech, tags: [string], note: optional string}
  sure: {abort_unless: triage.tags}
  ask: {depends_on: [sure], gate: 'To {{ triage.team }}?'}
  file: {depends_on: [ask], tool: 'desk:file', input_map: {team: triage.team}}
  tell: {when: triage.team == tech, depends_on: [file], tool: 'far:tell'}
"""
LONG = """
id: flow
name: flow
version: 1
params_schema:
  type: object
  properties: {ticket: {type: string}, tone: {type: string, default: friendly}}
  required: [ticket]
  additionalProperties: false
mcp_servers:
  - {id: desk, transport: stdio, command: desk}
  - {id: far, transport: http, url: 'https://far.example/mcp'}
steps:
  triage:
    execution: agent
    prompt: '{{ run.params.ticket }}'
    output_schema:
      type: object
      properties:
        team: {type: string, enum: [billing, tech]}
        tags: {type: array, items: {type: string}}
        note: {type: string}
      required: [team, tags]
      additionalProperties: false
  sure: {execution: guard, depends_on: [triage], abort_unless: triage.tags}
  ask: {execution: auto, depends_on: [sure], gate: 'To {{ context.resources.triage.team }}?'}
  file: {execution: auto, depends_on: [ask], tool: 'desk:file', input_map: {team: triage.team}}
  tell: {execution: auto, when: triage.team == tech, depends_on: [file], tool: 'far:tell'}
"""


def digest(folder, text):
    return flow(folder, text).plan.digest


def test_both_spellings_have_one_digest(tmp_path):
    assert digest(tmp_path, SHORT) == digest(tmp_path, LONG)
    assert digest(tmp_path, SHORT) != digest(tmp_path, SHORT.replace("optional ", ""))


def test_the_published_schema_takes_both(cli):
    schema = json.loads(cli("schema").stdout)
    assert all(jsonschema_rs.is_valid(schema, yaml.safe_load(text)) for text in (SHORT, LONG))
    assert not jsonschema_rs.is_valid(schema, {"steps": {"a": {"write": {"content": 1}}}})


@pytest.mark.parametrize("seed", range(25))
def test_reading_a_step_is_depending_on_it(tmp_path, seed):
    rng, short = random.Random(seed), {}
    for number in range(7):
        read = [f"{name}.v" for name in rng.sample(list(short), min(number, rng.randrange(3)))]
        short[f"s{number}"] = rng.choice(
            [
                {"prompt": "Of " + " ".join(f"{{{{ {it} }}}}" for it in read)},
                {"prompt": "Go.", "when": [f"{it} == 'x'" for it in read] or "run.id"},
                {"output_map": {"v": " ~ ".join(["'a'", *read])}},
            ]
        ) | {"returns": {"v": "string"}, "x-read": [it[:-2] for it in read]}
    reads = {name: step.pop("x-read") for name, step in short.items()}
    order = rng.sample(list(short), len(short))
    compiled = flow(tmp_path, json.dumps({"steps": {name: short[name] for name in order}}))
    steps, dag = compiled.plan.steps, compiled.plan.dag
    for name, read in reads.items():
        assert set(steps[name].depends_on) <= set(read)
        assert all(dag.is_ancestor(other, of=name) for other in read)
    long = {name: short[name] | {"depends_on": list(steps[name].depends_on)} for name in order}
    assert digest(tmp_path, json.dumps({"steps": long})) == compiled.plan.digest


def test_the_id_is_the_files_name_or_the_folders(tmp_path):
    (folder := tmp_path / "triage").mkdir()
    assert flow(folder, SHORT, "workflow.yaml").plan.id == "triage"
    assert flow(folder, SHORT, "reply.YML").plan.id == "reply"


@pytest.mark.parametrize(
    ("type", "fits", "misfits"),
    [
        ("date", "2030-06-02", "2 June"),
        ("1 | 2 | 3", 2, "2"),
        ("in progress | 'a|b'", "a|b", "a"),
        ("string | null", None, 1),
        ([{"n": "integer"}], [{"n": 1}], [{"n": 1, "m": 2}]),
        ("optional [string]", ["a"], "a"),
        ("[number] = [1]", [], [True]),
        ({"$json_schema": {"type": "integer", "minimum": 1}}, 1, 0),
    ],
)
def test_a_short_type_means_what_it_says(tmp_path, store, type, fits, misfits):
    steps = {"a": {"prompt": "{{ params.x | default('') }}"}}
    typed = flow(tmp_path, json.dumps({"params": {"x": type}, "steps": steps}))
    assert store.start(typed, {"x": fits}).is_open
    with pytest.raises(realm.RealmError, match="x"):
        store.start(typed, {"x": misfits})


@pytest.mark.parametrize(
    ("steps", "code", "words"),
    [
        ("a: {prompt: x, returns: {n: int}}", "INVALID_SCHEMA", "integer"),
        ("a: {prompt: x, returns: {n: [a, b]}}", "INVALID_SCHEMA", "a | b"),
        ("a: {prompt: x, returns: {'n?': string}}", "INVALID_SCHEMA", "optional"),
        ("a: {prompt: x, returns: {n: {type: string}}}", "INVALID_SCHEMA", "$json_schema"),
        ("a: {prompt: x, returns: {n: integer = many}}", "INVALID_SCHEMA", "default"),
        ("a: {prompt: x, returns: {n: string}, output_schema: {}}", "KEY_NOT_ALLOWED", "Keep one"),
        ("a: {prompt: x, command: [ls]}", "KEY_NOT_ALLOWED", "two steps"),
        ("a: {promt: x}", "UNKNOWN_STEP_KEY", "prompt"),
        ("a: {when: params.x}", "MISSING_KEY", "nothing to do"),
        ("a: {prompt: '{{ b.text }}'}, b: {prompt: '{{ a.text }}'}", "DEPENDENCY_CYCLE", "reads"),
        ("a: {gate: 'Pay?'}, b: {command: [pay]}", "ORDER_NOT_STATED", "depends_on: [a]"),
        ("a: {gate: 'Pay?'}, log: {prompt: '{{ a.choice }}'}, b: {command: [pay]}", "ORDER_NOT_STATED", "depends_on: [a]"),
        ("a: {abort_unless: params.x}, g: {for_each: [1], steps: {b: {command: [pay]}}}", "ORDER_NOT_STATED", "Step 'g'"),
        ("a: {when: params.n > 9, gate: 'Pay?'}, b: {when: params.n > 0, command: [pay]}", "ORDER_NOT_STATED", "none_failed"),
        ("a: {read: f.csv}, e: {for_each: a.data, where: item.x, prompt: x}, m: {output_map: {r: e.rows}}, b: {write: {path: '{{ a.path }}', content: '{{ m.r }}'}}", "INVALID_VALUE", "leaves out"),
        ("a: {when: params.tags contains 'x', gate: 'Pay?'}, b: {when: params.tags contains 'y', command: [pay]}", "ORDER_NOT_STATED", "none_failed"),
        ("a: {gate: 'Pay?'}, b: {uses: pay.yaml}", "ORDER_NOT_STATED", "Step 'b'"),
        ("a: {when: params.x, prompt: x}, g: {steps: {b: {abort_unless: params.y}, c: {prompt: '{{ a.text }}'}}}", "ORDER_NOT_STATED", "'g.b' too"),
        ("a: {prompt: x}, b: {trigger_rule: one_success, prompt: '{{ a.text }}'}", "MISSING_KEY", "depends_on"),
        ("a: {read: f.xlsx}, b: {write: {path: f.xlsx, content: '{{ a.data }}'}}", "INVALID_VALUE", "workbook"),
        ("a: {read: f.csv}, e: {for_each: a.data, where: item.x, prompt: x}, b: {write: {path: f.csv, content: '{{ e.rows }}'}}", "INVALID_VALUE", "leaves out"),
        ("a: {prompt: x, returns: {n: int | null}}", "INVALID_SCHEMA", "integer | null"),
        ("a: {prompt: x, returns: {n: number | unknown}}", "INVALID_SCHEMA", "Quote"),
        ("a: {prompt: x, returns: {n: {$json_schema: {$defs: 1}}}}", "INVALID_SCHEMA", "$defs"),
        ("a: {http: {url: 'https://a.example', params: {q: 1}}}", "UNKNOWN_KEY", "query"),
        ("a: {write: {path: f, content: x}}, b: {read: ./f}", "ORDER_NOT_STATED", "writes 'f'"),
        ("a: {for_each: [1, 2], write: {path: f, content: x}}", "INVALID_VALUE", "append"),
        ("a: {read: f.csv, columns: {n: number}}, b: {for_each: a.data, prompt: '{{ item.n | upper }}'}", "FILTER_WRONG_TYPE", "number"),
        ("a: {http: {url: 'https://a.example', json: 1, body: x}}", "KEY_NOT_ALLOWED", "body"),
    ],
)  # fmt: skip
def test_a_mistake_gets_one_report(cli, steps, code, words):
    saved(cli.folder, f"steps: {{{steps}}}")
    saved(cli.folder, "steps: {pay: {command: [pay]}}", "pay.yaml")
    shown = cli("validate", "flow.yaml", status=1)
    text = shown.stdout + shown.stderr
    assert (text.count("error["), f"error[{code}]" in text, words in text) == (1, True, True), text


@pytest.mark.parametrize("form", ["{minProperties: 1}", "{additionalProperties: {type: string}}"])
def test_a_form_may_still_be_any_json_schema(tmp_path, form):
    asking = flow(tmp_path, f"steps: {{a: {{gate: {{data_schemas: {{approve: {form}}}}}}}}}")
    assert asking.plan.steps["a"].gate.data_schemas["approve"] == yaml.safe_load(form)


def test_the_audit_knows_that_an_earlier_runs_outputs_are_data(cli):
    saved(cli.folder, "steps: {a: {command: [rm, --, '{{ last_run | default(1) | tojson }}']}}")
    shown = cli("validate", "--audit", "flow.yaml")
    assert "last_run" in shown.stdout + shown.stderr


@pytest.mark.parametrize(
    "steps",
    [
        "a: {when: params.n > 9, gate: 'Pay?'}, b: {when: params.n <= 9, command: [pay]}",
        "a: {when: params.k == big, gate: 'Pay?'}, b: {when: params.k != big, command: [pay]}",
        "a: {when: params.ask, gate: 'Pay?'}, b: {when: not params.ask, command: [pay]}",
        "a: {read: f.md}, e: {for_each: [1], once_by: item, prompt: x}, b: {write: {path: f.md, content: '{{ e.results }} {{ a.text }}'}}",
        "a: {prompt: x, returns: {by: date | name | size}}",
    ],
)  # fmt: skip
def test_what_only_looks_like_a_mistake_is_sound(tmp_path, steps):
    assert flow(tmp_path, f"steps: {{{steps}}}").plan.steps


def test_compile_shows_what_was_inferred(cli):
    saved(cli.folder, SHORT)
    assert "Inferred dependencies\n  sure: reads triage\n" in cli("compile", "flow.yaml").stdout


def test_fix_applies_the_safe_fixes_and_keeps_the_rest_of_the_file(cli):
    text = "# Mine.\r\nsteps:\r\n  a:\r\n    promt: '{{ params.x }}'\r\n    returns: {n: int}\r\n"
    (file := cli.folder / "flow.yaml").write_bytes(text.encode("utf-8-sig"))
    cli("validate", "--fix", "flow.yaml")
    mended = text.replace("promt", "prompt").replace("int}", "integer}")
    assert file.read_bytes() == mended.encode("utf-8-sig")


@pytest.mark.parametrize(
    "step",
    [
        "prompt: '{{ params.totl }}'",
        "prompt: '{{ params.total | urldecode }}'",
        "command: [pay], non_idempotent: true",
    ],
)
def test_fix_never_guesses_at_what_a_step_does(cli, step):
    text = f"params: {{total: string}}\nsteps: {{a: {{{step}}}}}"
    cli("validate", "--fix", saved(cli.folder, text), status=1)
    assert (cli.folder / "flow.yaml").read_text() == text


def test_a_search_finds_a_workflow_that_has_a_list_like_a_scripts(cli):
    text = """
    steps:
      post:
        http:
          url: ${HOOK}
          json:
            attachments:
              - text: Done.
    """
    saved(cli.folder, text)
    assert "Valid: flow" in cli("validate", ".").stdout


def test_a_search_finds_short_files_in_any_case_and_no_data(cli):
    saved(cli.folder, SHORT, "ONE.YAML")
    saved(cli.folder, "steps:\n  a:\n    - answer: {command: ls}", "script.yaml")
    saved(cli.folder, "steps: [{script: make}]", "pipeline.yaml")
    assert cli("validate", ".").stdout.count("Valid: ") == 1
