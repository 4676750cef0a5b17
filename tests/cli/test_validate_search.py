"""Which files `realm validate` checks."""

import os
import re

import pytest
import yaml

from realm_compiler.discovery import find_workflows
from support.cli import CHECKOUT
from support.workflows import agent, write_workflow

SOUND = "id: a\nname: A\nversion: 1\nsteps:\n  s:\n    description: D.\n    execution: agent\n"


def put(folder, name, content=SOUND):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize(
    "content",
    [
        SOUND,
        SOUND.encode("utf-16"),
        SOUND.encode("utf-32-be"),
        ("\ufeffsteps:\r\n  s:\r\n    execution: agent\r\n"),
        SOUND + "  broken: [\n",
        "steps:\n\ts:\n\t\texecution: agent",
        "# Indented\n---\n  id: a\n  steps:\n    s: {use_template: t}\n",
        '"steps":\n  - execution: agent',
        '{"id": "a", "steps": {"s": {"execution": "agent"}}}',
    ],
)
def test_a_workflow_is_known_by_its_text(tmp_path, content):
    path = put(tmp_path, "deep/triage.yml", content)
    assert find_workflows(tmp_path, pytest.fail) == [path]


@pytest.mark.parametrize(
    "content",
    [
        "",
        "steps:\n  a:\n    - answer: {}\n",
        "jobs:\n  steps:\n    execution: x\n",
        "steps:\n  - pre-execution: x\n  # execution: y\n",
    ],
)
def test_other_yaml_is_left_alone(tmp_path, content):
    put(tmp_path, "other.yaml", content)
    assert find_workflows(tmp_path, pytest.fail) == []


@pytest.mark.parametrize(
    "content", [SOUND.encode("utf-16") + b"\x00", (SOUND + "# Größe").encode("latin-1")]
)
def test_what_is_not_text_is_named(cli, tmp_path, content):
    put(tmp_path, "triage.yml", content)
    put(tmp_path, "good.yaml")
    assert "FILE_NOT_TEXT" in cli("validate", ".", status=1).stdout


def test_a_search_is_sorted_and_has_no_repeats_or_loops(cli, tmp_path):
    top = tmp_path / "project"
    for name in ("z/workflow.yaml", "b/c/workflow.yml", "b/extra.yaml", "../shared/workflow.yaml"):
        put(top, name)
    for name in (".git", "b/node_modules/x", "env/lib", "../outside"):
        put(top, f"{name}/workflow.yaml", "broken: [")
    put(top, "env/pyvenv.cfg", "")
    links = {"a": "z", "b/up": "..", "out": "..", "self.yaml": "self.yaml", "y": "../shared"}
    for link, target in links.items():
        (top / link).symlink_to(target)
    os.mkfifo(top / "workflow.yaml")

    report = cli.json("validate", "project", "project/b", top / "z/workflow.yaml")
    found = [file["path"].removeprefix("project/") for file in report["files"]]
    assert found == ["b/c/workflow.yml", "b/extra.yaml", "y/workflow.yaml", "z/workflow.yaml"]


def test_a_folder_without_workflows_fails_and_the_rest_is_still_checked(cli, tmp_path):
    (tmp_path / "empty").mkdir()
    put(tmp_path, "good.yaml")
    files = cli.json("validate", "empty", "absent.yaml", "good.yaml", status=1)["files"]
    assert [file["valid"] for file in files] == [False, False, True]
    assert "no workflow in the folder 'empty'" in files[0]["diagnostics"][0]["message"]


def test_a_registered_plan_is_reported_without_its_file(cli, tmp_path):
    path = write_workflow(tmp_path, {"a": agent()})
    digest = cli.json("compile", path)["digest"]
    cli("workflow", "register", path)
    path.unlink()
    assert cli.json("validate", "--registered", "sample")["files"][0]["digest"] == digest
    [file] = cli.json("validate", "--registered", "sampel", status=1)["files"]
    assert file["diagnostics"][0]["did_you_mean"] == "sample"


def test_the_hooks_are_valid_and_their_commands_find_a_fault(cli, tmp_path):
    from pre_commit.clientlib import load_manifest

    manifest = CHECKOUT / ".pre-commit-hooks.yaml"
    changed, everything = load_manifest(str(manifest))
    names = ["a/workflow.yml", "a/my-workflow.yaml", ".github/workflows/workflow.yml"]
    chosen = [
        n for n in names if re.search(changed["files"], n) and not re.search(changed["exclude"], n)
    ]
    assert chosen == ["a/workflow.yml"]
    put(tmp_path, chosen[0], yaml.safe_dump({"id": "a"}))
    assert "MISSING_KEY" in cli(*changed["entry"].split()[1:], *chosen, status=1).stdout
    assert "MISSING_KEY" in cli(*everything["entry"].split()[1:], status=1).stdout
