"""Done is what the operator's commands say, and never what the assistant claims."""

import json
import random

import pytest

from support.assistant import CHANGELOG, step
from support.cli import eventually
from support.contract import broken_project
from support.programs import require


@pytest.fixture
def project(tmp_path):
    return broken_project(tmp_path / "project")


def test_a_named_check_is_frozen_into_the_plan(connect, project):
    call = connect(broken_project(project, required=False))
    assert call("list_workflows")["checks"] == [
        {"name": "tests", "description": "The tests pass.", "required": False}
    ]
    run_id = call("create_workflow", steps=[step("fix", check="tests")])["run_id"]
    (project / "realm.yaml").write_text("version: 1\nchecks: {tests: {command: ['true']}}")
    refused = call.answer(run_id, "fix")
    assert refused["error_code"] == "CHECK_FAILED"
    assert "decline_step" in refused["context_hint"]
    (project / "sum.txt").write_text("4")
    assert call.answer(run_id, "fix")["run_phase"] == "completed"


@pytest.mark.parametrize("check", ["test", ["touch", "x"], {"argv": ["true"]}, True])
def test_a_plan_cannot_supply_a_command(connect, project, check):
    reply = connect(project)("create_workflow", steps=[step("fix", check=check)])
    assert (reply["status"], reply["run_id"]) == ("error", "")
    assert "one of this project's checks (tests)" in reply["errors"][0]


def test_each_required_check_has_its_own_sandbox_and_protected_files(connect, project):
    require("bwrap")
    (project / "realm.yaml").write_text("""
        version: 1
        checks:
          first:
            command: {argv: [sh, -c, 'touch out/first escaped; true'], protect: sum.txt}
            sandbox: {write: out, read: .}
            required: true
          last: {command: [touch, last], required: true}
    """)
    call = connect(project)
    run_id = call("create_workflow", steps=[step("fix")])["run_id"]
    before = (project / "sum.txt").read_text()
    for name in ("fix", "check_first"):
        call.answer(run_id, name)
    (project / "sum.txt").write_text("edited")
    assert "sum.txt was changed" in str(call.answer(run_id, "check_last"))
    (project / "sum.txt").write_text(before)
    assert call.answer(run_id, "check_last")["run_phase"] == "completed"
    made = [(project / name).exists() for name in ("out/first", "last", "escaped")]
    assert made == [True, True, False]


def test_a_plan_is_retried_while_the_checks_in_realm_yaml_are_faulty(connect, project, store):
    run_id = connect(project)("create_workflow", steps=[step("fix")])["run_id"]
    (project / "realm.yaml").write_text("version: 1\nchecks: {tests: {comand: x}}")
    assert store.retry(run_id).phase == "running"


def test_without_checks_the_key_is_left_out(call):
    reply = call("create_workflow", steps=[step("fix", check="tests")])
    assert reply["warnings"] == [
        "⚠ step 'fix': unknown key 'check' — ignored (not a recognized step field)."
    ]


@pytest.mark.parametrize(
    "manifest",
    [
        "checks: {tests: {command: [pytest], requird: true}}",
        "checks: {tests: {command: pytest -q, required: true}}",
        "checks: {tests: {command: [echo, '{{ run.params.x }}']}}",
        "checks: [tests",
    ],
)
def test_a_faulty_manifest_starts_no_unchecked_plan(connect, project, store, manifest):
    call = connect(project)
    (project / "realm.yaml").write_text(f"version: 1\n{manifest}")
    assert call("create_workflow", steps=[step("fix")])["status"] == "error"
    assert "cannot be read" in call("list_workflows")["warnings"][0]
    assert store.runs() == []


def test_a_required_check_binds_a_plan_that_is_started_by_its_id(connect, project):
    plain, checked = connect(), connect(project)
    older = plain("create_workflow", steps=[step("a")])["data"]["workflow_id"]
    newer = checked("create_workflow", steps=[step("b")])["data"]["workflow_id"]
    for call, workflow_id, name in ((checked, older, "a"), (plain, newer, "b")):
        protocol = call("get_workflow_protocol", workflow_id=workflow_id)
        assert [each["id"] for each in protocol["steps"]] == [name, "check_tests"]
        run_id = call("start_run", workflow_id=workflow_id)["run_id"]
        assert call.answer(run_id, name)["run_phase"] == "running"
        assert call.answer(run_id, "check_tests")["error_code"] == "CHECK_FAILED"


def test_a_required_check_leaves_the_id_alone(connect, project):
    calls = connect(), connect(project)
    assert len({call("create_workflow", **CHANGELOG)["data"]["workflow_id"] for call in calls}) == 1


@pytest.mark.parametrize("seed", range(4))
def test_no_sequence_of_claims_completes_a_run(connect, project, store, seed):
    rng, calls = random.Random(seed), [connect(project), connect()]
    names = ["fix", "check_tests", "check_tests_"]
    made = calls[0]("create_workflow", steps=[step("fix")])
    run_ids, claim = [made["run_id"]], {"passed": True, "failures": 0}
    for _ in range(60):
        call, run, name = rng.choice(calls), {"run_id": rng.choice(run_ids[-2:])}, rng.choice(names)
        steps = [step(each, depends_on=[]) for each in rng.sample(names, rng.randint(1, 2))]
        tool, arguments = rng.choice(
            [
                *[("execute_step", run | {"command": name, "params": claim})] * 3,
                ("execute_steps", run | {"answers": [{"command": each} for each in names]}),
                ("decline_step", run | {"command": name, "reason": "No."}),
                ("revise_plan", run | {"reason": "Less.", "steps": steps}),
                ("start_run", {"workflow_id": made["data"]["workflow_id"]}),
                ("advance_run", run),
            ]
        )
        reply = call(tool, **arguments)
        assert reply.get("error_code") != "ENGINE_INTERNAL"
        run_ids += [reply["run_id"]] * (reply["run_id"] not in run_ids)
    assert len(run_ids) > 2
    assert "completed" not in {run.run_phase for run in store.runs()}


@pytest.mark.parametrize(
    "schema",
    [
        None,
        {},
        {"properties": {"passed": {"const": True}, "failures": {"maximum": 0}}},
        {"properties": {"passed": {"type": "boolean", "default": True}}},
        {"properties": {"verdict": {"enum": ["ok"]}}, "required": ["verdict"]},
        {"properties": {"names": {"type": "array", "items": {"type": "string"}}}},
        {"type": "object", "additionalProperties": False},
    ],
)
def test_our_own_call_is_not_taken_as_an_answer(call, schema):
    created = call("create_workflow", steps=[step("test", input_schema=schema)])
    reply = call("execute_step", **created["next_actions"][0]["instruction"]["call_with"])
    assert (reply["status"], reply["run_phase"]) == ("error", "running")


@pytest.mark.parametrize("kind", ["string", "array", ["number", "null"]])
def test_a_step_that_no_answer_could_fit_is_refused(call, kind):
    reply = call("create_workflow", steps=[step("a", input_schema={"type": kind})])
    assert "admits no object" in reply["errors"][0]


def test_the_list_of_tools_is_small(connect, project):
    checks = {f"check{n}": {"command": ["true"], "description": "x" * 500} for n in range(50)}
    (project / "realm.yaml").write_text(json.dumps({"version": 1, "checks": checks}))
    tools = connect(project, step_tools=True, gates="offered").tools().values()
    assert any("check0: xxx" in tool.description for tool in tools)
    assert sum(len(t.model_dump_json(by_alias=True, exclude_none=True)) for t in tools) < 14_500


@pytest.fixture
def two_checks(project):
    """Each passes while its file is there."""
    checks = {name: {"command": ["test", "-e", name], "required": True} for name in ("one", "two")}
    checks["two"]["command"] = {"argv": ["test", "!", "-e", "two"], "ok_exit_codes": [1]}
    (project / "realm.yaml").write_text(json.dumps({"version": 1, "checks": checks}))
    return project


def test_all_required_checks_hold_at_once(connect, two_checks, store):
    call = connect(two_checks)
    run_id = call("create_workflow", steps=[step("fix")])["run_id"]
    call.answer(run_id, "fix")
    (two_checks / "one").touch()
    assert call.answer(run_id, "check_two")["status"] == "blocked"
    assert call.answer(run_id, "check_one")["status"] == "ok"
    (two_checks / "one").rename(two_checks / "two")
    assert (
        "'check_two' did not pass: the check 'one'" in call.answer(run_id, "check_two")["errors"][0]
    )
    (two_checks / "one").touch()
    assert call.answer(run_id, "check_two")["run_phase"] == "completed"
    store.verify(run_id)


def test_a_check_that_is_running_is_not_started_again(connect, project):
    command = ["sh", "-c", "echo >> began; while [ -e hold ]; do sleep 0.02; done"]
    manifest = {"version": 1, "checks": {"slow": {"command": command}}}
    (project / "realm.yaml").write_text(json.dumps(manifest))
    (project / "hold").touch()
    call = connect(project)
    run_id = call("create_workflow", steps=[step("fix", check="slow")])["run_id"]
    first = call.begin("execute_step", [], run_id=run_id, command="fix")
    eventually((project / "began").exists)
    again = call.answer(run_id, "fix")
    (project / "hold").unlink()
    assert (again["status"], "is in progress" in again["context_hint"]) == ("blocked", True)
    assert first.result().structured_content["run_phase"] == "completed"
    assert (project / "began").read_text() == "\n"


def test_a_placeholder_that_is_sent_back_is_on_the_record(call, store):
    created = call("create_workflow", steps=[step("test")])
    sent = created["next_actions"][0]["instruction"]["call_with"]
    call("execute_step", **sent, trace=[{"event": "skipped it"}])
    call.answer(created["run_id"], "test")
    assert "skipped it" in json.dumps(store.inspect(created["run_id"]))
    store.verify(created["run_id"])


@pytest.mark.parametrize("command", ["mcp", "serve"])
def test_the_operator_can_see_which_checks_are_in_force(cli, project, command):
    assert ": tests (required)." in cli(command, "--check", "--project", project).stdout
    (project / "realm.yaml").rename(project / "realm.yml")
    assert "realm.yaml: none." in cli(command, "--check", "--project", project).stdout
    (project / "realm.yaml").write_text("checks: [tests")
    assert "realm.yaml" in cli(command, "--check", "--project", project, status=1).stderr
