"""What `write` leaves on the disk, byte for byte."""

import json
import random

import openpyxl
import pytest

from support import anthropic_server as claude
from support.cli import tried
from support.short import failure, flow, saved

ROWS = [{"id": "007", "n": -12.5}, {"id": "=1+1", "n": "-12.50", "tags": ["a"]}]


@pytest.fixture
def write(tmp_path, store):
    def run(path, content, keys=""):
        step = f"{{path: '{{{{ params.path }}}}', content: '{{{{ params.content }}}}', {keys}}}"
        writing = flow(tmp_path, f"steps: {{it: {{write: {step}}}}}")
        return store.run(writing, {"path": path, "content": content})

    return run


@pytest.mark.parametrize(
    ("path", "content", "keys", "written"),
    [
        ("new/out.csv", ROWS, "", 'id,n,tags\r\n007,-12.5,\r\n\'=1+1,-12.50,"[""a""]"\r\n'),
        ("out.TSV", ROWS, "columns: [n]", "n\r\n-12.5\r\n-12.50\r\n"),
        ("out.csv", [], "columns: [id], encoding: utf-8-sig", "\ufeffid\r\n"),
        ("out.jsonl", [{"a": "é"}, 2], "", '{"a":"é"}\n2\n'),
        ("out.json", {"a": 1}, "", '{\n  "a": 1\n}\n'),
        ("out.yaml", {"a": "089", "b": "no"}, "", "a: '089'\nb: 'no'\n"),
        ("out.txt", ["a", "b"], "", "a\nb\n"),
        ("out.csv", "${HOME} {{ x }}", "", "${HOME} {{ x }}"),
    ],
)
def test_a_value_is_written_in_the_format_of_the_ending(
    tmp_path, write, path, content, keys, written
):
    assert write(path, content, keys).step_outputs == {"it": {"path": path}}
    assert (tmp_path / path).read_bytes().decode() == written
    assert not list(tmp_path.rglob("*.tmp"))


def test_text_stays_text_in_a_workbook(tmp_path, write):
    write("out.xlsx", ROWS, "columns: [id, n]")
    rows = openpyxl.load_workbook(tmp_path / "out.xlsx").active.iter_rows(min_row=2)
    cells = [(cell.value, cell.data_type) for row in rows for cell in row]
    assert cells == [("007", "s"), (-12.5, "n"), ("=1+1", "s"), ("-12.50", "s")]


@pytest.mark.parametrize("ending", ["csv", "tsv", "xlsx", "json", "jsonl", "yaml"])
@pytest.mark.parametrize("seed", range(5))
def test_what_is_written_is_read_back(tmp_path, store, write, ending, seed):
    rng, pieces = random.Random(seed), [*"a0é語,;|\"' \n#:", "\t", "_x000D_", "null", "1e3", "\x0b"]
    rows = [
        {name: rng.choice("a0") + "".join(rng.choices(pieces, k=rng.randrange(5))) for name in "xy"}
        for _ in range(12)
    ]
    write(f"out.{ending}", rows)
    run = store.run(flow(tmp_path, f"steps: {{it: {{read: out.{ending}}}}}"))
    assert run.step_outputs["it"]["data"] == rows


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_append_follows_the_file(tmp_path, write, encoding):
    (file := tmp_path / "log.csv").write_bytes("name;id\r\nJosé;1".encode(encoding))
    write("log.csv", {"id": 2, "name": "Zoë"}, "append: true")
    after = "name;id\r\nJosé;1\nZoë;2\r\n".encode(encoding)
    assert file.read_bytes() == after
    assert "no column 'age'" in failure(write("log.csv", {"age": 3}, "append: true"))[1]
    assert file.read_bytes() == after


def test_append_follows_the_files_decimal_mark_and_header(tmp_path, write):
    (file := tmp_path / "log.csv").write_text("Net Sum;Rate\n1.234,50;0.5\n")
    write("log.csv", {"net_sum": 1.125, "rate": 1.125}, "append: true")
    assert file.read_text() == "Net Sum;Rate\n1.234,50;0.5\n1,125;1.125\n"


def test_a_replaced_file_keeps_its_mode_and_survives_a_failure(tmp_path, write):
    (file := tmp_path / "out.csv").write_text("old")
    file.chmod(0o600)
    assert write("out.csv", [{"a": "語"}], "encoding: cp1252").phase == "failed"
    assert file.read_text() == "old"
    write("out.csv", "new")
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("new", 0o600)


@pytest.mark.parametrize(
    "path",
    [
        *("flow.yaml", "other.yaml", "realm.yaml", "realm.lock", "steps.py", "sub/workflow.yaml"),
        *(
            ".env",
            ".git/hooks/pre-commit",
            "../out.txt",
            "away/out.txt",
            "alias.txt",
            "home/realm.db",
        ),
    ],
)
def test_the_project_itself_cannot_be_written(tmp_path, cli, path):
    (project := tmp_path / "project").mkdir()
    saved(project, "steps: {it: {write: {path: '{{ params.path }}', content: changed}}}")
    saved(project, "steps: {a: {prompt: Hi.}}", "other.yaml")
    (project / "away").symlink_to(tmp_path)
    (project / "alias.txt").symlink_to(project / "flow.yaml")
    env = {"REALM_HOME": str(project / "home")}
    assert tried(cli, "agent", project / "flow.yaml", "-p", f"path={path}", env=env).status == 1
    assert not (project / path).exists() or (project / path).read_bytes() != b"changed"


def test_a_new_workflow_cannot_be_planted(tmp_path, write):
    assert write("new.yaml", {"steps": {"a": {"command": ["true"]}}}).phase == "failed"
    assert not (tmp_path / "new.yaml").exists()


def test_two_elements_cannot_replace_one_file(tmp_path, store):
    text = """
    steps:
      each:
        for_each: params.rows
        write: {path: '{{ item.name }}.txt', content: '{{ item.text }}'}
    """
    rows = [{"name": "a", "text": "first"}, {"name": "a", "text": "second"}]
    run = store.run(flow(tmp_path, text), {"rows": rows})
    kept = (tmp_path / "a.txt").read_text()
    store.resume(run.run_id, "each")
    assert (run.phase, store.drive(run.run_id).phase) == ("failed", "failed")
    assert (tmp_path / "a.txt").read_text() == kept


@pytest.mark.parametrize(
    ("encoding", "ending"), [("cp1252", "\n"), ("utf-8", "\r"), ("utf-16", "\n"), ("utf-32", "\n")]
)
@pytest.mark.parametrize("name", ["Zoe", "Zoë"])
def test_append_follows_a_long_file_too(tmp_path, write, encoding, ending, name):
    text = ending.join(["name;id", *["Ann;1"] * 60_000, "José;2", ""])
    (file := tmp_path / "log.csv").write_bytes(text.encode(encoding))
    write("log.csv", {"id": 3, "name": name}, "append: true")
    assert file.read_bytes() == f"{text}{name};3\r\n".encode(encoding)


def test_a_misspelt_column_is_not_left_empty(write):
    assert "'team'" in failure(write("out.csv", {"id": 1, "team": "a"}, "columns: [id, taem]"))[1]


def test_what_may_be_skipped_is_not_tried_ahead(cli):
    text = """
    steps:
      ask: {prompt: Hi.}
      tell: {when: params.send, steps: {post: {http: {url: '${UNSET}', json: '{{ ask.text }}'}}}}
    """
    saved(cli.folder, text)
    saved(cli.folder, "steps: {ask: [{text: Hello.}]}", "script.yaml")
    run = cli.json("agent", "flow.yaml", "--params", '{"send": false}', "--script", "script.yaml")
    assert run["run_phase"] == "completed"


def test_a_hidden_secret_is_not_written_in_place_of_the_text(tmp_path, cli):
    (tmp_path / "in.txt").write_text("key = tok-7c1e55d0a9b34f")
    saved(
        tmp_path, "steps: {a: {read: in.txt}, b: {write: {path: in.txt, content: '{{ a.text }}'}}}"
    )
    tried(cli, "agent", "flow.yaml", env={"API_TOKEN": "tok-7c1e55d0a9b34f"})
    assert (tmp_path / "in.txt").read_text() == "key = tok-7c1e55d0a9b34f"


@pytest.mark.parametrize(
    ("later", "code"),
    [
        ({"read": "missing.csv"}, "FILE_MISSING"),
        ({"read": "rows.csv", "columns": {"n": "number"}}, "ROW_INVALID"),
        ({"write": {"path": "{{ params.out }}", "content": "x"}}, "outside"),
        ({"http": "${UNSET_URL}/x"}, "SECRET_UNRESOLVED"),
    ],
)
@pytest.mark.parametrize("order", [[], ["ask"]])
def test_a_sure_failure_is_found_before_a_model_is_paid(cli, later, code, order):
    (cli.folder / "rows.csv").write_text("n\nmany\n")
    steps = {"ask": {"prompt": "Hi."}, "later": later | {"depends_on": order}}
    saved(cli.folder, json.dumps({"steps": steps}))
    with claude.AnthropicServer() as model:
        words = ["agent", "flow.yaml", "-p", "out=../x.txt", "--model", claude.MODEL]
        done = tried(cli, *words, env=model.env)
    assert (done.status, code in done.text, model.requests) == (1, True, []), done.text
