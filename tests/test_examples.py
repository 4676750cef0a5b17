import pytest

from support.cli import CHECKOUT

EXAMPLES = sorted(path.parent for path in (CHECKOUT / "examples").glob("*/workflow.yaml"))
WITH_FIXTURES = [folder for folder in EXAMPLES if (folder / "fixtures").is_dir()]


def test_every_example_is_silent_under_strict(cli):
    files = cli.json("validate", "--strict", "--audit", *EXAMPLES)["files"]
    assert len(files) >= len(EXAMPLES)
    assert [file["diagnostics"] for file in files] == [[]] * len(files)
    assert len(WITH_FIXTURES) >= 4


@pytest.mark.parametrize("folder", WITH_FIXTURES, ids=lambda folder: folder.name)
def test_fixtures_pass_and_reach_every_step(cli, folder):
    result = cli.json("workflow", "test", folder)
    assert result["passed"] == len(list((folder / "fixtures").iterdir()))
    assert result["unreached_steps"] == []
