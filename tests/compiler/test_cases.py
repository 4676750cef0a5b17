"""Each code's explanation is true: its example reports what it says, and its twin is silent."""

from importlib.resources import files
from pathlib import Path

import pytest

import realm
from realm.cli.console.diagnostics import annotated
from realm_compiler.explanations import explanation
from realm_compiler.pipeline import compile_path
from realm_grammar.codes import Code
from support.cli import Cli

each_code = pytest.mark.parametrize("code", Code)


@pytest.fixture(autouse=True)
def in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def compiled(example, text):
    for name, content in {**example.files, example.file_name: text}.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(content, "utf-8")
    return realm.validate(example.file_name, audit="--audit" in example.about)


@each_code
def test_a_failing_example_reports_its_own_code_alone(code):
    example = explanation(code)
    found = compiled(example, example.failing)
    assert [d.code for d in found.diagnostics] == [code]
    assert "".join(text for text, _ in annotated(found)).rstrip() == example.expected.rstrip()
    assert (found.plan is None) == (found.diagnostics[0].severity == "error")


@each_code
def test_a_sound_twin_is_silent(code):
    example = explanation(code)
    found = compiled(example, example.sound)
    assert found.diagnostics == ()
    assert found.plan


def test_there_is_one_file_for_each_code():
    names = {file.name for file in files("realm_compiler.explanations").iterdir()}
    assert {name for name in names if name.endswith(".yaml")} == {f"{code}.yaml" for code in Code}


def test_paths_that_hold_no_workflow(tmp_path):
    assert [d.code for d in compile_path(tmp_path).diagnostics] == ["FILE_NOT_FOUND"]
    (tmp_path / "workflow.yml").mkdir()
    assert [d.code for d in compile_path(tmp_path).diagnostics] == ["FILE_UNREADABLE"]


def test_the_explain_command(tmp_path):
    realm = Cli(tmp_path, tmp_path / "home")
    shown = realm("explain", "unknown_dependency").stdout
    assert "depends_on: [darft]" in shown
    assert "Did you mean 'draft'?" in shown
    assert "Did you mean 'YAML_TAB'?" in realm("explain", "YAML_TABS", status=2).stderr
