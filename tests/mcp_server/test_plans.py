"""What `create_workflow` takes, refuses and leaves out."""

import json
from datetime import timedelta

import pytest

import realm
from support.assistant import CHANGELOG, step
from support.cli import CHECKOUT
from support.workflows import agent, compiled, scripted

GUIDE = CHECKOUT.parent / "shared" / "guides" / "assistant-plans.txt"
OPEN = {"type": "object", "properties": {"x": {"type": "string"}}}

REFUSED = [
    ([], "Array must contain at least 1 element(s) at steps", "/steps"),
    ([step("a"), step("a")], "Duplicate step id: 'a'", "/steps/1/id"),
    (
        [step("a", depends_on=["zzz"])],
        "Step 'a': depends_on references unknown step 'zzz'",
        "/steps/0/depends_on/0",
    ),
    (
        [step("a", depends_on=["b"]), step("b")],
        "Step 'a': depends_on must reference a step that appears earlier in the list",
        "/steps/0/depends_on/0",
    ),
    ([step("a", depends_on=["a"])], "appears earlier", "/steps/0/depends_on/0"),
    (
        [step("a", input_schema={"type": "text"})],
        "Step 'a': 'input_schema' is not a valid JSON Schema — 'type' must be one of array, boolean, integer, ",
        "/steps/0/input_schema/type",
    ),
    (
        [step("a", input_schema={"$ref": "file:///schema.json"})],
        "not in this schema",
        "/steps/0/input_schema/$ref",
    ),
    (
        [step("a", input_schema=OPEN, structured_output="strict")],
        "Step 'a': 'structured_output: strict' is not eligible for this step's schema — add 'additionalProperties: false' ",
        "/steps/0/input_schema",
    ),
    (
        [step("a", extensions="x.py")],
        "extensions is not supported on dynamically-created workflows. Project extensions are register-time and operator-only: ",
        "/steps/0/extensions",
    ),
    ([step("a", agent_profile="p")], "agent_profile", "/steps/0/agent_profile"),
    ([step("a b")], "no spaces", "/steps/0/id"),
    ([step("run")], "reserved", "/steps/0/id"),
    ([step("a", description=" ")], "must not be empty", "/steps/0/description"),
    ([step("a", llm_timeout_seconds=0)], "llm_timeout_seconds", "/steps/0/llm_timeout_seconds"),
    ([step(f"s{n}") for n in range(1001)], "1,000 steps", "/steps"),
    ([step("a", description="x" * 2**20)], "1 MiB", ""),
]


@pytest.mark.parametrize(
    ("steps", "says", "pointer"), REFUSED, ids=[row[1][:40] for row in REFUSED]
)
def test_a_refused_plan_creates_nothing(call, store, steps, says, pointer):
    reply = call("create_workflow", steps=steps)
    [error], [diagnostic] = reply["errors"], reply["diagnostics"]
    assert says in error
    assert (diagnostic["pointer"], reply["agent_action"]) == (pointer, "provide_input")
    assert call.is_error == (steps == [])
    assert (store.runs(), store.workflows()) == ([], ([], []))


def test_all_faults_come_in_one_reply(call):
    steps = [step("a", depends_on=["zzz"]), step("a", input_schema={"enum": []}), step("")]
    assert len(call("create_workflow", steps=steps, extensions="x.py")["errors"]) == 5


def test_what_is_left_out_is_warned_of_and_absent_from_the_plan(call, store):
    steps = [step("a", handler="h", trust="human_confirmed", timeout_seconds=5, dependson=[])]
    reply = call("create_workflow", steps=steps, services={}, workflow_id="mine", name="n")
    starts = [
        "⚠ unknown key 'services' — ignored (not a recognized create_workflow field).",
        "⚠ 'workflow_id' is ignored — create_workflow mints its own workflow id and returns it as",
        "⚠ 'name' belongs under metadata — submitted at the top level it is ignored; use metadata.name.",
        "⚠ step 'a': unknown key 'handler' — ignored (not a recognized step field).",
        "⚠ step 'a': unknown key 'trust' — ignored (not a recognized step field).",
        "⚠ step 'a': 'timeout_seconds' was removed — nothing enforces it on agent steps;",
        "⚠ step 'a': unknown key 'dependson'",
    ]
    assert [w[: len(start)] for w, start in zip(reply["warnings"], starts, strict=True)] == starts
    assert reply["diagnostics"][-1]["did_you_mean"] == "depends_on"
    plain = call("create_workflow", steps=[step("a")])
    assert store.plan_of(reply["run_id"]) == store.plan_of(plain["run_id"])


@pytest.mark.parametrize(
    ("name", "slug"),
    [("../../x", "x"), ("日本", "dynamic"), (None, "dynamic"), ("a" * 99, "a" * 64)],
)
def test_no_name_leaves_the_workflows_folder(call, home, name, slug):
    reply = call("create_workflow", steps=[step("a")], metadata={"name": name})
    assert reply["data"]["workflow_id"][:-17] == slug
    assert [path.stem for path in (home / "workflows").iterdir()] == [reply["data"]["workflow_id"]]


def test_the_id_equals_the_typescript_realms(call):
    schema = {"type": "object", "properties": {"boxes": {"type": "number"}}}
    steps = [{"id": "count", "description": "Count the boxes.", "input_schema": schema}]
    reply = call("create_workflow", steps=steps, metadata={"name": "Stock check"})
    assert (reply["data"], reply["run_version"]) == (
        {"workflow_id": "stock-check-66e4dafbb535c172"},
        0,
    )
    assert reply["next_actions"][0]["instruction"]["call_with"]["params"] == {
        "boxes": "<FILL IN: number>"
    }


@pytest.mark.skipif(not GUIDE.exists(), reason="the original's guide is not beside the checkout")
def test_the_plan_in_the_typescript_realms_guide_gets_its_id(call):
    text = GUIDE.read_text("utf-8")
    plan, _ = json.JSONDecoder().raw_decode(text, text.index("{"))
    assert (
        call("create_workflow", **plan)["data"]["workflow_id"] == "release-notes-86de43b5661ea6e9"
    )


def test_a_plan_is_a_dag_and_the_reply_says_so(call):
    reply = call("create_workflow", steps=[step("a"), step("b", depends_on=[]), step("c")])
    [action] = reply["next_actions"]
    assert (action["instruction"]["params"]["command"], reply["also_ready"]) == ("a", ["b"])
    assert "out of list order" in reply["warnings"][0]


def test_a_plan_file_and_validate_workflow_give_the_same_plan_and_create_nothing(
    call, tmp_path, store
):
    plan = {"steps": [step("a", description="Find the 🔑.")]}
    (tmp_path / "plan.json").write_text(json.dumps(plan, indent="\t"))
    checked = call("validate_workflow", **plan)
    assert checked["data"]["workflow_id"] == realm.compile_file(tmp_path / "plan.json").plan.id
    assert (store.runs(), store.workflows()) == ([], ([], []))


def test_a_model_can_drive_a_created_plan(call, tmp_path, store):
    run_id = call("create_workflow", **CHANGELOG)["run_id"]
    call.answer(run_id, "collect", {"changes": ["Faster start"]})
    turns = {"group": [{"answer": {}}], "write": [{"answer": {"markdown": "x" * 20}}]}
    assert store.drive(run_id, scripted(tmp_path, turns)).phase == "completed"
    prompt = store.inspect(run_id)["evidence"][1]["prompt"]
    assert "Faster start" in prompt
    assert CHANGELOG["metadata"]["task_description"] in prompt


def test_prune_previews_and_spares_what_people_wrote(call, cli, tmp_path, store):
    created = call("create_workflow", steps=[step("a")])
    store.register(compiled(tmp_path, {"a": agent()}))
    assert store.unused_plans(timedelta(days=30)) == []
    assert "Would remove: dynamic-" in cli("workflow", "prune", "--older-than", "0d").stdout
    assert len(store.workflows()[0]) == 2
    cli("workflow", "prune", "--older-than", "0d", "--force")
    assert [workflow["id"] for workflow in call("list_workflows")["workflows"]] == ["sample"]
    assert call.answer(created["run_id"], "a")["run_phase"] == "completed"
    cli("workflow", "remove", "sample")
    assert "not found" in cli("workflow", "remove", "../realm", status=1).stderr
