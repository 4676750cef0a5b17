"""A good plan is kept as a workflow file, with its run as a fixture."""

import pytest

import realm
from support.assistant import step
from support.contract import broken_project
from support.workflows import agent, compiled

ODD = {
    "no": "no",
    "1e3": "1e3",
    "null": None,
    "text": "a: {{ b }}\n\u2028\x85 ${HOME} é",
    "f": 1e20,
}


def test_a_plan_and_its_run_are_kept(connect, cli, tmp_path):
    project = broken_project(tmp_path / "project")
    (project / "sum.txt").write_text("4")
    call = connect(project)
    schema = {"type": "object", "required": ["odd"], "properties": {"odd": {"const": ODD}}}
    steps = [
        step("list", input_schema={"type": "object", "properties": {"fruit": {"type": "array"}}}),
        step("weigh.it", for_each="list.fruit"),
        step("weigh_it", check="tests", input_schema=schema, description=ODD["text"]),
    ]
    made = call("create_workflow", steps=steps, metadata={"name": "Stock", "agent": "007"})
    run_id, workflow_id = made["run_id"], made["data"]["workflow_id"]
    export = "workflow", "export", workflow_id, "--run", run_id
    assert "is running" in cli(*export, status=1).stderr
    assert not (tmp_path / "stock").exists()
    call.answer(run_id, "list", {"fruit": ["fig", "plum"]})
    for name in ("weigh.it[0]", "weigh.it[1]", "weigh_it", "check_tests"):
        last = call.answer(run_id, name, {"odd": ODD})
    assert last["run_phase"] == "completed"
    failed = call("start_run", workflow_id=workflow_id)["run_id"]
    call("decline_step", run_id=failed, command="list", reason="Shut.")

    cli(*export)
    cli(*export[:-1], failed)
    cli("validate", "--strict", "stock")
    assert cli.json("workflow", "test", "stock")["passed"] == 2
    with realm.Realm(tmp_path / "other", environ={}) as store:
        store.register(realm.compile_file(tmp_path / "stock"))
        again = store.start("stock").run_id
        store.submit(again, "list", {"fruit": []})
        store.submit(again, "weigh_it", {"odd": ODD})
        (project / "sum.txt").write_text("5")
        with pytest.raises(realm.RealmError, match="2 is not 5"):
            store.submit(again, "check_tests", {})

    (tmp_path / "stock" / "workflow.yaml").write_text("# mine")
    assert "already exists" in cli(*export, status=1).stderr
    assert (tmp_path / "stock" / "workflow.yaml").read_text() == "# mine"


def test_only_a_created_plan_and_its_own_run_are_exported(call, cli, store, tmp_path):
    store.register(compiled(tmp_path, {"a": agent()}))
    run_id = call("create_workflow", steps=[step("a")])["run_id"]
    assert "came from a workflow file" in cli("workflow", "export", "sample", status=1).stderr
    assert "is of the" in cli("workflow", "export", "sample", "--run", run_id, status=1).stderr


def test_a_list_that_is_named_with_brackets_is_exported(call, cli):
    steps = [step("a:b"), step("c"), step("each", for_each='c["my list"]')]
    steps.append(step("more", for_each="a:b.rows[0]"))
    made = call("create_workflow", steps=steps)
    cli("workflow", "export", made["data"]["workflow_id"], "--out", "kept")
    cli("validate", "kept")
