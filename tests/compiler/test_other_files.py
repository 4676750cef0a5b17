"""`uses`, `prompt_file` and `$ref`: read once, inside the project, and blamed in their own file."""

import json
from pathlib import Path

import pytest

import realm
from support.workflows import COUNT, agent, auto, compiled, scripted, write_workflow

TEXT = {
    "type": "object",
    "additionalProperties": False,
    "required": ["text"],
    "properties": {"text": {"type": "string"}},
}
GIVEN = {"text": "run.params.draft"}


@pytest.fixture
def project(tmp_path):
    (root := tmp_path / "project").mkdir()
    (root / "pyproject.toml").touch()
    return root


def shared(project, prompt="Check {{ run.params.text }}", **top):
    (folder := project / "shared").mkdir(exist_ok=True)
    steps = {"count": agent(prompt=prompt, output_schema=COUNT)}
    outputs = {"errors": "context.resources.count.count"}
    return write_workflow(folder, steps, params_schema=TEXT, outputs=outputs, **top)


def faults(folder, steps, **top):
    found = realm.validate(write_workflow(folder, steps, **top))
    return [(d.code, d.file and Path(d.file).name) for d in found.diagnostics], found.diagnostics


def test_a_used_workflow_sees_only_its_with_and_gives_its_outputs(store, project):
    shared(project, "{{ run.params | tojson }} {{ context.resources | tojson }}")
    steps = {"a": agent(), "facts": {"uses": "shared", "depends_on": ["a"], "with": GIVEN}}
    run = store.start(compiled(project, steps), {"draft": "D", "private": "P"})
    run = store.submit(run.run_id, "a", {"private": "Q"})
    assert run.ready[0].name == "facts.count"
    assert '"D"' in run.ready[0].prompt and "private" not in run.ready[0].prompt
    assert store.submit(run.run_id, "facts.count", {"count": 2}).step_outputs["facts"] == {
        "errors": 2
    }


def test_its_code_and_folder_stay_its_own(store, project):
    (inner := project / "inner").mkdir()
    for folder in (project, inner):
        (folder / "steps.py").write_text(
            f"handlers = {{'who': lambda p, c: {{'is': {folder.name!r}, **c.run_params}}}}"
        )
    steps = {"who": auto(handler="who"), "where": auto(command=["pwd"])}
    write_workflow(inner, steps, extensions="steps.py")
    use = {"uses": "inner/workflow.yaml", "with": {"n": {"$literal": 1}}}
    run = store.start(compiled(project, steps | {"u": use}, extensions="steps.py"))
    assert (run.step_outputs["who"], run.step_outputs["u"]["who"]) == (
        {"is": "project"},
        {"is": "inner", "n": 1},
    )
    assert run.step_outputs["u"]["where"]["stdout"] == f"{inner}\n"


def test_a_with_that_turns_out_not_to_fit_fails_before_any_of_its_steps(store, project):
    shared(project)
    run = store.start(compiled(project, {"facts": {"uses": "shared", "with": GIVEN}}), {"draft": 5})
    run = store.drive(run.run_id, scripted(project, {}))
    assert run.phase == "failed" and "'with' does not fit" in run.reason


@pytest.mark.parametrize(
    "given", [{}, GIVEN | {"txet": "run.params.draft"}, {"text": {"$literal": 5}}]
)
def test_a_with_that_cannot_fit_does_not_compile(project, given):
    shared(project)
    _, [fault] = faults(project, {"facts": {"uses": "shared", "with": given}})
    assert (fault.severity, fault.file) == ("error", None)


def test_a_file_used_100_times_is_read_and_blamed_once(project, monkeypatch):
    file, opened, real = shared(project, "{{ run.params.txet }}"), [], Path.open
    monkeypatch.setattr(
        Path, "open", lambda path, *a, **k: opened.append(path) or real(path, *a, **k)
    )
    codes, [fault] = faults(
        project, {f"u{n}": {"uses": "shared", "with": GIVEN} for n in range(100)}
    )
    assert (codes, fault.file, opened.count(file)) == (
        [("UNKNOWN_PARAM", "workflow.yaml")],
        str(file),
        1,
    )


def test_a_cycle_is_spelt_out(project):
    (project / "b").mkdir()
    write_workflow(project / "b", {"back": {"uses": ".."}})
    _, [fault] = faults(project, {"on": {"uses": "b"}})
    assert "workflow.yaml → b/workflow.yaml → workflow.yaml" in fault.message


@pytest.mark.parametrize(
    "step",
    [
        lambda p: {"uses": p},
        lambda p: agent(prompt_file=p),
        lambda p: agent(output_schema={"$ref": p}),
    ],
)
@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("../workflow.yaml", "INVALID_FILE_PATH"),
        ("link.yaml", "INVALID_FILE_PATH"),
        ("/etc/hostname", "INVALID_FILE_PATH"),
        ("gone.yaml", "FILE_NOT_FOUND"),
    ],
)
def test_a_file_must_be_in_the_project(project, step, path, code):
    (project / "link.yaml").symlink_to(write_workflow(project.parent, {"a": agent()}))
    assert faults(project, {"s": step(path)})[0] == [(code, None)]


def test_groups_nest_five_deep(project):
    def nested(depth):
        return {"g": {"steps": nested(depth - 1)}} if depth else {"a": agent()}

    assert (faults(project, nested(5))[0], faults(project, nested(6))[0]) == (
        [],
        [("LIMIT_EXCEEDED", None)],
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_prompt_and_a_schema_in_files_are_as_if_pasted(project, encoding):
    (project / "p.md").write_bytes("Say {{ run.params.é }}\r\n".encode(encoding))
    (project / "s.json").write_bytes(json.dumps(COUNT).encode(encoding))
    pasted = compiled(project, {"s": agent(prompt="Say {{ run.params.é }}\n", output_schema=COUNT)})
    in_files = compiled(project, {"s": agent(prompt_file="p.md", output_schema={"$ref": "s.json"})})
    assert in_files.plan.digest == pasted.plan.digest


def test_a_mistake_is_reported_once_in_its_own_file(project):
    (project / "p.md").write_text("Fine.\n  {{ run.params.txet }}\n")
    (project / "s.yaml").write_text("type: object\nproperties:\n  n: {type: integer, minimun: 1}\n")
    step = agent(prompt_file="p.md", output_schema={"$ref": "s.yaml"})
    codes, found = faults(project, {"a": step, "b": step}, params_schema=TEXT)
    assert codes == [("UNKNOWN_PARAM", "p.md"), ("INVALID_SCHEMA", "s.yaml")]
    assert [(d.span.line, d.span.column) for d in found] == [(2, 17), (3, 22)]


def test_references_between_files_and_their_parts_are_followed(store, project):
    (project / "api").mkdir()
    (project / "api/money.json").write_text('{"type": "integer", "minimum": 0}')
    line = {
        "type": "object",
        "properties": {
            "cents": {"$ref": "money.json"},
            "parts": {"type": "array", "items": {"$ref": "#/components/Line"}},
        },
    }
    (project / "api/spec.json").write_text(
        json.dumps({"openapi": "3.1.0", "components": {"Line": line}})
    )
    schema = {"type": "object", "properties": {"line": {"$ref": "api/spec.json#/components/Line"}}}
    run = store.start(compiled(project, {"s": agent(output_schema=schema)}))
    with pytest.raises(realm.RealmError, match="parts/0/cents"):
        store.submit(run.run_id, "s", {"line": {"parts": [{"cents": -1}]}})
    assert store.submit(run.run_id, "s", {"line": {"parts": [{"cents": 1}]}}).phase == "completed"


def test_validating_a_folder_reports_a_shared_mistake_once(cli, project):
    shared(project, "{{ run.params.txet }}")
    write_workflow(project, {"facts": {"uses": "shared", "with": GIVEN}})
    done = cli("validate", project, status=1)
    assert (done.stdout.count("error[UNKNOWN_PARAM]"), done.stdout.count("Invalid workflow")) == (
        1,
        2,
    )
