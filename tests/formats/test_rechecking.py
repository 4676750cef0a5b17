"""A plan that an earlier Realm registered starts only if it passes today's checks."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import realm
from realm_compiler.discovery import find_workflows
from realm_compiler.files.origin import Origin
from realm_compiler.lowering.lower import lower
from realm_compiler.pipeline import check_source, compile_created
from realm_compiler.program.plan import Plan
from realm_compiler.rechecking.documents import PlanFiles
from realm_compiler.rechecking.errors import errors_in
from support.assistant import over_stdio
from support.cli import CHECKOUT
from support.workflows import agent, auto, compiled, write_workflow

HERE = Path(__file__).parent
TAG = "{{ run.params.topic }}"
PAY = auto(command=["touch", "paid"])
HOOK = {"type": "webhook", "auth": {"mode": "none"}, "params_map": {"to": "body.to"}}
FOLDERS = (CHECKOUT / "examples", CHECKOUT / "tests/compiler/samples")
FILES = [file for folder in FOLDERS for file in find_workflows(folder, print)]


def as_registered_earlier(store, home, workflow):
    """The earlier format differs only in that it has no `checks_version`."""
    store.register(workflow)
    file = home / "workflows" / f"{workflow.plan.id}.json"
    fields = json.loads(file.read_text())
    del fields["checks_version"]
    file.write_text(json.dumps(fields))


def changed(workflow, step=None, **keys):
    """With keys that no file can have today, in one step or at the top."""
    fields = workflow.plan.to_json()
    for each in fields["step_list"]:
        each |= keys if each["name"] == step else {}
    return replace(workflow, plan=Plan.from_json(fields if step else fields | keys))


@pytest.fixture
def outdated(store, home, tmp_path):
    """It has an open run with the key 'open', and its file is gone."""
    workflow = changed(compiled(tmp_path, {"pay": PAY, "ask": agent()}), "ask", instructions=TAG)
    store.start(workflow, idempotency_key="open", advance=False)
    as_registered_earlier(store, home, workflow)
    (tmp_path / "workflow.yaml").unlink()


def test_no_route_starts_it(outdated, cli, store, tmp_path):
    for words in (("run", "start"), ("validate", "--registered")):
        done = cli(*words, "sample", status=1)
        assert "error[NOT_A_TEMPLATE]" in done.stdout + done.stderr
        assert "realm workflow register FILE" in done.stdout + done.stderr
    for call in (store.start, store.run, store.dispatch):
        for workflow in ("sample", store.workflow("sample"), store.workflows()[0][0]):
            with pytest.raises(realm.RealmError, match="'sample' cannot start"):
                call(workflow, idempotency_key="new")
    with pytest.raises(realm.RealmError, match="'instructions' is not a template"):
        store.register(store.workflow("sample"))
    with over_stdio(cli) as call:
        replies = [
            call("start_run", workflow_id="sample"),
            call("start_run_batch", workflow_id="sample", items=[{"idempotency_key": "open"}, {}]),
        ]
    told = {(reply["error_code"], reply["agent_action"]) for reply in replies}
    assert told == {("NOT_A_TEMPLATE", "report_to_user")}
    assert (len(store.runs()), (tmp_path / "paid").exists()) == (1, False)


def test_its_open_run_finishes_and_it_can_be_listed_and_removed(outdated, cli, store, tmp_path):
    run = store.start("sample", idempotency_key="open")
    assert store.submit(run.run_id, "ask", {}).phase == "completed"
    assert (tmp_path / "paid").exists()
    with over_stdio(cli, "--all-runs") as call:
        again = {"workflow_id": "sample", "idempotency_key": "open"}
        assert call("start_run", **again)["run_id"] == run.run_id
        assert call("start_run", **again, on_terminal_match="rerun")["status"] == "error"
    assert "sample" in cli("workflow", "list").stdout
    cli("workflow", "remove", "sample")
    assert store.workflows() == ([], [])


@pytest.mark.parametrize(
    ("kept", "dropped", "told"),
    [
        (agent(), {"handler": "send"}, "'handler' has no effect"),
        (auto(), {"gate": {"message": "Pay?"}}, "a gate that the registered plan lacks"),
        (agent(retry={}), {"retry": {"max_atempts": 3}}, "unknown key 'retry.max_atempts'"),
    ],
)
@pytest.mark.parametrize("is_used", [False, True])
def test_what_lowering_dropped_is_found_in_its_file(
    store, home, tmp_path, cli, kept, dropped, told, is_used
):
    (folder := tmp_path / "flow").mkdir()
    file = write_workflow(folder, {"a": kept}).rename(folder / "pay.yml")
    top = write_workflow(tmp_path, {"u": {"uses": "flow/pay.yml"}}) if is_used else file
    as_registered_earlier(store, home, realm.compile_file(top))
    sound = file.read_text()
    write_workflow(folder, {"a": kept | dropped}).replace(file)
    refusal = cli("run", "start", "sample", status=1).stderr
    assert told in refusal and f"realm workflow register {top}" in refusal
    file.write_text(sound)
    cli("run", "start", "sample")


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("Go.", "{{ nothing }}"),
        lambda text: text.replace('"a"', '"b"').replace('"prompt"', '"handler"'),
        lambda text: text[:-9],
    ],
)
def test_a_later_edit_of_its_file_does_not_stop_a_sound_plan(store, home, tmp_path, edit):
    as_registered_earlier(store, home, compiled(tmp_path, {"a": agent(prompt="Go.")}))
    file = tmp_path / "workflow.yaml"
    file.write_text(edit(file.read_text()))
    assert store.start("sample").ready[0].prompt == "Go."


def test_a_plan_starts_if_its_file_still_compiles_to_it(store, home, tmp_path):
    meant = agent(instructions=f"{{% raw %}}{TAG}{{% endraw %}}")
    as_registered_earlier(store, home, compiled(tmp_path, {"a": meant}))
    assert store.start("sample").phase == "running"


def test_an_open_route_starts_only_if_its_file_accepts_it(store, home, tmp_path):
    workflow = compiled(tmp_path, {"a": auto(command=["echo", "--", "{{ run.params.to }}"])})
    as_registered_earlier(store, home, changed(workflow, trigger=HOOK))
    with pytest.raises(realm.RealmError, match="untrusted text"):
        store.start("sample", {"to": "x"})
    file = tmp_path / "workflow.yaml"
    accepted = '"command":  # realm: ignore[UNTRUSTED_FLOW]\n    ['
    file.write_text(file.read_text().replace('"command": [', accepted))
    assert store.start("sample", {"to": "x"}).phase == "completed"


def test_an_assistants_plan_is_checked_again_and_can_still_be_exported(store, home, cli):
    plan, _ = compile_created({"steps": [{"id": "a.b", "description": f"Mend {TAG}."}]})
    as_registered_earlier(store, home, sound := realm.Workflow(plan, Origin()))
    assert store.start(plan.id).phase == "running"
    schema = {"type": "object", "properties": {"n": {"type": "number", "maximun": 5}}}
    as_registered_earlier(store, home, changed(sound, "a.b", input_schema=schema))
    with pytest.raises(realm.RealmError, match="create_workflow"):
        store.start(plan.id)
    assert "INVALID_SCHEMA" in cli("workflow", "export", plan.id, "--out", "out").stderr
    assert (cli.folder / "out/workflow.yaml").exists()


def test_a_plan_of_today_is_not_checked_again(store, tmp_path, cli):
    store.register(compiled(tmp_path, {"a": agent()}))
    write_workflow(tmp_path, {"a": agent(handler="send")})
    cli("run", "start", "sample")


@pytest.mark.parametrize(("release", "id"), [("v1", "sample"), ("rules2", "bills")])
def test_a_sound_plan_of_an_earlier_release_passes(cli, home, release, id):
    shutil.copytree(HERE / release / "home", home)
    cli("validate", "--strict", "--registered", id)


@pytest.mark.parametrize("file", FILES, ids=lambda file: str(file.relative_to(CHECKOUT)))
def test_a_plan_that_is_written_out_compiles_to_the_same_steps(file):
    assert_it_reads_back(realm.compile_file(file))


def test_so_do_groups_within_loops_and_used_workflows(tmp_path):
    (inner := tmp_path / "inner").mkdir()
    loop = {"repeat": {"max": 3, "until": "b.ok"}, "steps": {"a": agent(), "b": agent("a")}}
    write_workflow(inner, {"loop": loop, "pause": auto("loop", wait="250ms")})
    use = {"uses": "inner", "depends_on": ["a"], "with": {"row": "row"}}
    rows = {"for_each": "run.params.rows", "as": "row", "where": "row.n > 1", "max_items": 5}
    rows |= {"steps": {"a": agent(prompt="Zähle 🧾\x7f\u2028"), "u": use}}
    once = {"repeat": {"max": 1}, "when": "run.params.go", "steps": {"rows": rows}}
    assert_it_reads_back(compiled(tmp_path, {"once": once, "last": agent("once")}))


def assert_it_reads_back(workflow):
    files = PlanFiles(workflow.plan, workflow.origin.path)
    again = lower(check_source(files.read(files.top), files).workflow)
    assert again.step_digests == workflow.plan.step_digests
    assert errors_in(workflow.plan, workflow.origin) == []
