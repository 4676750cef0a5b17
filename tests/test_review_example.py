import json

from support.cli import CHECKOUT
from support.github_server import REPO, TOKEN, GitHubServer

REVIEW = CHECKOUT / "examples/pr-review"


def test_a_file_without_a_patch_is_named_to_the_model_the_person_and_the_record(cli):
    flags = ["--workflow", REVIEW, "--script", REVIEW / "script.yaml", "--no-wait"]
    with GitHubServer() as github:
        github.add_pull(1, files=[{"filename": "db.py", "patch": "+ a"}, {"filename": "huge.py"}])
        cli.env |= {"GITHUB_API_URL": github.url, "GITHUB_TOKEN": TOKEN}
        params = json.dumps({"repo": REPO, "number": 1})
        asked = cli.json("agent", *flags, "--params", params, status=3)
    note = "Not reviewed, as GitHub gives no patch for it: huge.py"
    assert asked["pending_gates"][0]["display"].startswith(f"{note}\nPost this comment?\n\n")
    record = {e["step_id"]: e for e in cli.json("run", "inspect", asked["run_id"])["evidence"]}
    assert note in record["summarise"]["prompt"]
    assert "too large) for: huge.py" in json.dumps(record["fetch"])
