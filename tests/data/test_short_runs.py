"""How the short forms behave in a run."""

import json

import pytest

import realm
from support import anthropic_server as claude
from support.cli import tried
from support.short import Site, asked, flow, saved
from support.wires import CHAT, MESSAGES, RESPONSES, named
from support.workflows import scripted

HAIKU = "steps: {haiku: {prompt: Write a haiku.}}"


@pytest.mark.parametrize("wire", [MESSAGES, RESPONSES, CHAT], ids=named)
@pytest.mark.parametrize(
    ("reply", "output"),
    [
        ("Old pond,\na frog.", {"text": "Old pond,\na frog."}),
        ('Send {"a": 1} to it.', {"text": 'Send {"a": 1} to it.'}),
        ("[1, 2]", {"text": "[1, 2]"}),
        ('{"lines": 3}', {"lines": 3}),
    ],
)
def test_a_step_with_no_schema_answers_in_plain_text(tmp_path, home, wire, reply, output):
    with wire.server([wire.says(reply)]) as server:
        choice, environ = wire.connect(server.url, wire.model)
        with realm.Realm(home, environ=environ) as store:
            run = store.run(flow(tmp_path, HAIKU), {}, realm.AgentOptions(choice))
    assert run.step_outputs == {"haiku": output}
    assert "json" not in json.dumps(server.requests).lower()


def answered(tmp_path, home, text, *replies):
    with claude.AnthropicServer(replies) as server:
        choice, environ = MESSAGES.connect(server.url, claude.MODEL)
        with realm.Realm(home, environ=environ) as store:
            return store.run(flow(tmp_path, text), {}, realm.AgentOptions(choice))


def test_text_that_is_read_is_there_even_if_it_is_json(tmp_path, home):
    run = answered(tmp_path, home, HAIKU + "\noutputs: {it: haiku.text}", MESSAGES.says('{"a": 1}'))
    assert run.outputs == {"it": '{"a": 1}'}


def test_text_that_was_cut_off_is_no_answer(tmp_path, home):
    run = answered(tmp_path, home, HAIKU, *[MESSAGES.says("Old po", stop="max_tokens")] * 9)
    assert run.step_outputs == {}


@pytest.mark.parametrize(
    ("read", "state"),
    [
        ("{{ maybe.v }}", "skipped"),
        ("{{ maybe.v | default('no') }} {{ maybe.v }}", "skipped"),
        ("{{ maybe.v | default('no') }}", "no"),
        ("{{ maybe.v or 'no' }}", "no"),
        ("{{ maybe.v if maybe is defined else 'no' }}", "no"),
        ("{% if maybe %}{{ maybe.v }}{% else %}no{% endif %}", "no"),
    ],
)
def test_a_read_with_a_fallback_is_not_skipped_with_its_step(tmp_path, store, read, state):
    text = f"""
    steps:
      then: {{output_map: {{v: "{read}"}}}}
      maybe: {{when: params.go, output_map: {{v: "'yes'"}}}}
    """
    outputs = store.run(it := flow(tmp_path, text), {"go": False}).step_outputs
    assert outputs.get("then", {"v": "skipped"}) == {"v": state}
    assert store.run(it, {"go": True}).step_outputs["then"]["v"].startswith("yes")


def test_a_fallback_does_not_hide_a_failure(tmp_path, store):
    text = """
    steps:
      old: {read: missing.txt}
      new: {write: {path: out.txt, content: "{{ old.text | default('') }} and more"}}
    """
    assert store.run(flow(tmp_path, text)).phase == "failed"
    assert not (tmp_path / "out.txt").exists()


@pytest.mark.parametrize(
    ("amount", "answer", "paid"),
    [
        (50, None, [50]),
        (500, {"choice": "approve"}, [500]),
        (500, {"choice": "reduce", "data": {"amount": 70}}, [70]),
        (500, {"choice": "reject"}, []),
    ],
)
def test_a_fallback_does_not_get_past_a_refusal(tmp_path, home, amount, answer, paid):
    text = """
    params: {amount: number}
    steps:
      ask:
        when: params.amount > 100
        gate:
          choices: [approve, reduce, reject]
          refusals: [reject]
          data_schemas: {reduce: {amount: number}}
      pay: {http: {url: '${BANK}', json: '{{ ask.data.amount | default(params.amount) }}'}}
    """
    with Site() as bank, realm.Realm(home, environ={"BANK": bank.url}) as store:
        run = store.run(flow(tmp_path, text), {"amount": amount})
        if answer:
            assert bank.posts == []
            store.respond(run.run_id, None, **answer)
    assert bank.posts == paid


def test_let_names_values_for_a_groups_steps(tmp_path, store):
    text = """
    steps:
      outer:
        for_each: [a, b]
        let: {name: item | upper, file: '{{ name }}.txt'}
        steps:
          inner:
            for_each: [1, 2]
            when: name == 'B'
            let: {line: name ~ item}
            steps:
              add: {write: {path: '{{ file }}', content: '{{ line }}', append: true}}
        outputs: {file: file}
    outputs: {files: outer.results | pluck('file')}
    """
    assert store.run(flow(tmp_path, text)).outputs == {"files": ["A.txt", "B.txt"]}
    assert sorted((tmp_path / "B.txt").read_text().split()) == ["B1", "B2"]
    assert not (tmp_path / "A.txt").exists()


def test_history_has_every_round(tmp_path, store):
    text = """
    steps:
      loop:
        repeat: {max: 5, until: count.n == 3}
        steps:
          count: {output_map: {n: previous.count.n | default(0) + 1}}
    outputs: {all: loop.history | map(attribute='count.n') | list}
    """
    assert store.run(flow(tmp_path, text)).outputs == {"all": [1, 2, 3]}


def test_rows_pair_each_kept_item_with_its_result(tmp_path, store):
    text = """
    steps:
      each:
        for_each: params.rows
        where: item.n != 1
        on_item_failure: continue
        output_map: {half: 1 / item.n}
    outputs: {rows: each.rows}
    """
    rows = store.run(flow(tmp_path, text), {"rows": [{"n": n} for n in (1, 2, 0)]}).outputs["rows"]
    assert (
        rows[0] == {"n": 2, "half": 0.5, "error": None}
        and [*rows[1]] == ["n", "error"]
        and len(rows) == 2
    )


@pytest.mark.parametrize("columns", ["", "columns: {text: string, error: string}"])
def test_only_a_field_that_the_author_named_replaces_a_column(tmp_path, store, columns):
    (tmp_path / "in.csv").write_text("text,error\nmine,E1\n")
    text = f"""
    steps:
      old: {{read: in.csv, {columns}}}
      sum: {{for_each: old.data, on_item_failure: continue, prompt: Sum up.}}
      fix: {{for_each: sum.rows, output_map: {{text: item.sum_text | upper}}}}
    outputs: {{sum: sum.rows.0, fix: fix.rows.0.text}}
    """
    run = store.run(flow(tmp_path, text), {}, scripted(tmp_path, {"sum": [{"text": "new"}]}))
    row = {"text": "mine", "error": "E1", "sum_text": "new", "sum_error": None}
    assert run.outputs == {"sum": row, "fix": "NEW"}


def test_a_field_that_a_model_made_up_replaces_no_column(tmp_path, store):
    text = """
    steps: {each: {for_each: [{id: 1}], prompt: Look.}}
    outputs: {all: each.results, rows: each.rows}
    """
    run = store.run(flow(tmp_path, text), {}, scripted(tmp_path, {"each": [{"answer": {"id": 2}}]}))
    assert run.outputs["rows"] == [{"id": 1, "each_id": 2}]


def test_history_and_rows_are_there_however_they_are_reached(tmp_path, store):
    text = """
    steps:
      each:
        for_each: [a]
        steps:
          loop: {repeat: {max: 2}, steps: {x: {output_map: {n: 1}}}}
    outputs:
      rounds: '{% for it in each.results %}{{ it.loop.history | length }}{% endfor %}'
      rows: '{% set all = each %}{{ all.rows | length }}'
    """
    assert store.run(flow(tmp_path, text)).outputs == {"rounds": "2", "rows": "1"}


@pytest.mark.parametrize(
    "keys",
    [
        "when: scan.v != 'block' or params.go",
        "when: not scan.v or params.go",
        "when: scan.v != 'block', depends_on: [log]",
        "when: \"ask.note | default('') == ''\"",
    ],
)
def test_a_safeguard_that_was_skipped_lets_nothing_through(tmp_path, store, keys):
    text = f"""
    steps:
      act: {{write: {{path: out.txt, content: x}}, {keys}}}
      scan: {{when: params.go, output_map: {{v: run.id}}}}
      log: {{output_map: {{v: scan.v or 'none'}}}}
      ask: {{gate: 'Is {{{{ scan.v }}}} right?'}}
    """
    assert "act" in store.run(flow(tmp_path, text), {"go": False}).skipped_steps


def test_a_default_is_filled_into_an_answer(tmp_path, store):
    text = "steps: {a: {prompt: Go., returns: {n: integer = 3}}}"
    run = store.run(flow(tmp_path, text), {}, scripted(tmp_path, {"a": [{"answer": {}}]}))
    assert run.step_outputs == {"a": {"n": 3}}


def test_started_elements_are_finished_before_new_ones_begin(cli):
    text = """
    steps:
      each:
        for_each: range(12) | list
        steps:
          one: {prompt: 'first {{ item }}'}
          two: {prompt: 'second {{ item }} {{ one.text }}'}
    """
    saved(cli.folder, text)
    with claude.AnthropicServer(lambda _: MESSAGES.says("Yes.")) as model:
        cli("agent", "flow.yaml", "--model", claude.MODEL, "--concurrency", "2", env=model.env)
    under_way = most = 0
    for request in model.requests:
        under_way += 1 if "first" in asked(request) else -1
        most = max(most, under_way)
    assert (len(model.requests), most <= 3) == (24, True)


def test_a_refusal_of_every_element_is_no_success(tmp_path, home):
    text = "steps: {each: {for_each: [a, b], on_item_failure: continue, prompt: '{{ item }}'}}"
    run = answered(tmp_path, home, text, *[claude.error(400, "Blocked.")] * 2)
    assert run.phase == "failed" and "Blocked" in run.failures[0].message


TYPED = """
params: {zip: string, n: integer = 1, dry: boolean = false, tags: '[string] = []'}
steps: {a: {output_map: {all: params}}}
outputs: {all: a.all}
"""


def test_pairs_are_typed_by_the_schema(cli):
    saved(cli.folder, TYPED)
    (cli.folder / "zip.txt").write_bytes("\ufeffa=b\r\n".encode())

    def given(*pairs):
        words = [word for pair in pairs for word in ("-p", pair)]
        return cli.json("agent", "flow.yaml", *words)["outputs"]["all"]

    typed = given("zip=007", "n=2", "dry=True", 'tags=["a"]')
    assert typed == {"zip": "007", "n": 2, "dry": True, "tags": ["a"]}
    assert given("zip=@zip.txt")["zip"] == "a=b\n"
    assert given("zip=@@ann")["zip"] == "@ann"


@pytest.mark.parametrize(
    ("pair", "words"),
    [
        ("dry=no", "dry=true"),
        ("n=1,000", "must be"),
        ("n=1.5", "n"),
        ("dyr=true", "dyr"),
        ("n", "NAME=VALUE"),
        ("zip=2", "twice"),
        ("tags=@nowhere", "does not exist"),
    ],
)
def test_a_wrong_pair_starts_nothing(cli, store, pair, words):
    saved(cli.folder, TYPED)
    done = tried(cli, "agent", "flow.yaml", "-p", "zip=1", "-p", pair)
    assert (done.status > 0, words in done.text, store.runs()) == (True, True, []), done.text


@pytest.mark.parametrize(
    ("flags", "env", "aliases"),
    [
        (["--model", claude.MODEL], {}, {}),
        (["--model", f"anthropic:{claude.MODEL}"], {"REALM_MODEL": "openai:other"}, {}),
        (["--model", "fast"], {}, {"fast": claude.MODEL, "default": "other"}),
        ([], {"REALM_MODEL": claude.MODEL}, {"default": "other"}),
        ([], {}, {"default": claude.MODEL}),
    ],
)
def test_the_ways_to_name_a_model(cli, flags, env, aliases):
    saved(cli.folder, HAIKU)
    models = {alias: f"anthropic:{name}" for alias, name in aliases.items()}
    saved(cli.folder, json.dumps({"version": 1, "models": models}), "realm.yaml")
    with claude.AnthropicServer([MESSAGES.says("Old pond.")]) as model:
        done = cli("agent", "flow.yaml", *flags, env=model.env | env)
    assert "Old pond." in done.stdout and model.requests[0]["model"] == claude.MODEL


def test_run_with_a_file_points_to_agent(cli):
    saved(cli.folder, HAIKU)
    assert "realm agent flow.yaml" in cli("run", "flow.yaml", status=2).stderr


@pytest.mark.parametrize("header", ["id,due_state", "ID,Due State", "Id, DUE-STATE "])
def test_a_header_is_spelt_as_the_workflow_reads_it(tmp_path, store, header):
    (tmp_path / "in.csv").write_text(f"{header}\n1,open\n2,paid\n")
    text = """
    steps:
      rows: {read: in.csv}
      each: {for_each: rows.data, where: item.due_state != 'paid', output_map: {n: item.id}}
    outputs:
      kept: each.results
      open: rows.data | selectattr('due_state', 'eq', 'open') | length
    """
    assert store.run(flow(tmp_path, text)).outputs == {"kept": [{"n": "1"}], "open": 1}


def test_a_fixture_reads_files_and_sends_and_writes_nothing(cli):
    text = """
    steps:
      names: {read: names.txt}
      open: {http: {url: '${API}/{{ names.text }}', pages: {items: data.rows}}}
      save: {write: {path: out.json, content: '{{ open.items }}'}}
    outputs: {items: open.items}
    """
    saved(cli.folder, text, "workflow.yaml")
    (cli.folder / "names.txt").write_text("ann")
    (fixtures := cli.folder / "fixtures").mkdir()
    case = {"name": "case", "expected": {"final_state": "completed", "outputs": {"items": [1]}}}
    mocks = {"http": {"open": {"data": {"rows": [1]}}}}
    saved(fixtures, json.dumps(case | {"mocks": mocks}), "case.yaml")
    assert "filesystem" in tried(cli, "workflow", "test", ".").text
    saved(fixtures, json.dumps(case | {"mocks": mocks | {"filesystem": {"save": {}}}}), "case.yaml")
    assert "PASS" in cli("workflow", "test", ".").stdout
    assert not (cli.folder / "out.json").exists()


def test_reuse_reads_a_changed_file_again_and_pays_for_the_changed_row(cli):
    text = """
    steps:
      rows: {read: in.csv}
      each: {for_each: rows.data, prompt: 'Row {{ item.a }}'}
      save: {write: {path: out.csv, content: '{{ each.rows }}'}}
    """
    saved(cli.folder, text)
    with claude.AnthropicServer(lambda _: MESSAGES.says("ok")) as model:
        words = ["agent", "flow.yaml", "--model", claude.MODEL]
        (cli.folder / "in.csv").write_text("a\n1\n2\n")
        first = cli.json(*words, env=model.env)["run_id"]
        (cli.folder / "in.csv").write_text("a\n1\n3\n")
        cli(*words, "--reuse", first, env=model.env)
    assert (cli.folder / "out.csv").read_text() == "a,text\n1,ok\n3,ok\n"
    assert len(model.requests) == 3


def test_the_audit_follows_a_reply_into_a_command(cli):
    text = """
    steps:
      page: {http: 'https://news.example/today'}
      plan: {prompt: '{{ page.data }}', returns: {script: string}}
      act: {command: [sh, -c, 'eval "$1"', sh, '{{ plan.script }}']}
    """
    saved(cli.folder, text)
    assert "page" in tried(cli, "validate", "--audit", "flow.yaml").text
