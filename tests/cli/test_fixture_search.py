"""`realm workflow test` finds workflows as `realm validate` does."""

from support.short import saved

PASSES, FAILS = (f"expected: {{final_state: {state}}}" for state in ("completed", "failed"))


def written(folder, name, fixtures, steps="steps: {a: {output_map: {n: 1}}}"):
    folder.mkdir(parents=True, exist_ok=True)
    saved(folder, steps, name)
    for path, text in fixtures.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        saved(folder, f"name: {path}\n{text}", path)


def test_every_workflow_under_a_folder_is_tested_with_its_own_fixtures(cli, tmp_path):
    written(tmp_path, "workflow.yaml", {"fixtures/top.yaml": PASSES})
    written(tmp_path, "other.yaml", {"fixtures/other/own.yaml": PASSES})
    written(tmp_path / "deep/er", "only.yaml", {"fixtures/deep.yaml": PASSES})
    written(tmp_path / "bare", "workflow.yaml", {})
    done = cli("workflow", "test", ".")
    assert "3/3 passed" in done.stdout and "bare/workflow.yaml" in done.stderr
    assert "1/1 passed" in cli("workflow", "test", "other.yaml").stdout

    written(tmp_path / "wrong", "workflow.yaml", {"fixtures/a.yaml": FAILS})
    rows = cli.json("workflow", "test", ".", "--junit", "out.xml", status=1)["fixtures"]
    assert [row["workflow"] for row in rows if not row["passed"]] == ["wrong/workflow.yaml"]
    assert (tmp_path / "out.xml").read_text().count("<testsuite ") == 4


def test_an_invalid_workflow_fails_the_search_and_stops_no_other(cli, tmp_path):
    written(tmp_path / "a", "workflow.yaml", {"fixtures/a.yaml": PASSES}, "steps: {a: {promt: x}}")
    written(tmp_path / "b", "workflow.yaml", {"fixtures/a.yaml": PASSES})
    said = cli("workflow", "test", ".", status=1).stdout
    assert "1/1 passed; could not be tested: a/workflow.yaml" in said


def test_fixtures_that_are_missing_or_could_be_anyones_are_refused(cli, tmp_path):
    written(tmp_path / "flows", "a.yaml", {})
    assert "has fixtures" in cli("workflow", "test", ".", status=1).stderr
    written(tmp_path / "flows", "b.yaml", {"fixtures/x.yaml": PASSES})
    assert "flows/fixtures/a" in cli("workflow", "test", ".", status=1).stderr
