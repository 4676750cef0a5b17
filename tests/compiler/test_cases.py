"""Each folder of cases/ holds a failing file, what it reports, and a sound twin."""

from pathlib import Path

import pytest

from realm_compiler.pipeline import compile_path
from realm_grammar.codes import Code

CASES = sorted((Path(__file__).parent / "cases").iterdir())
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


def file(case, stem):
    return next(case.glob(f"{stem}.*"))


def report(path):
    return "".join(
        f"{d.span.line}:{d.span.column}-{d.span.end_line}:{d.span.end_column} "
        f"{d.severity} {d.code}: {d.message}\n  {d.hint}\n"
        for d in compile_path(path).diagnostics
    )


@each_case
def test_a_failing_file_reports_its_own_code_alone(case):
    assert {d.code for d in compile_path(file(case, "failing")).diagnostics} == {case.name}
    assert report(file(case, "failing")) == (case / "expected.txt").read_text("utf-8")


@each_case
def test_a_sound_twin_is_silent(case):
    assert report(file(case, "sound")) == ""
    assert compile_path(file(case, "sound")).plan


def test_every_code_that_a_file_can_show_has_a_case():
    assert set(Code) - {case.name for case in CASES} == {"FILE_NOT_FOUND", "FILE_UNREADABLE"}


def test_paths_that_hold_no_workflow(tmp_path):
    assert report(tmp_path).startswith("1:1-1:1 error FILE_NOT_FOUND")
    (tmp_path / "workflow.yml").mkdir()
    assert report(tmp_path).startswith("1:1-1:1 error FILE_UNREADABLE")
