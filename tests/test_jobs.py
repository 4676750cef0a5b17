"""The three example jobs, through the real command, with scripted models."""

import json
from contextlib import contextmanager

import jsonschema_rs
import pytest
import yaml

import realm
from support.anthropic_server import AnthropicServer, message, text
from support.assistant import over_stdio
from support.cli import CHECKOUT, eventually
from support.github_server import REPO, TOKEN, GitHubServer
from support.workflows import write_script

REVIEW, DRAFT, TRIAGE = JOBS = [
    CHECKOUT / "examples" / name for name in ("pr-review", "draft-and-revise", "nightly-triage")
]
FILES = [
    {"filename": "db.py", "patch": "+ db.execute(query + name)"},
    {"filename": "uv.lock", "patch": "+ version = '2'"},
    {"filename": "web/package-lock.json", "patch": "+ {}"},
    {"filename": "locks.py", "patch": "+ import threading"},
    {"filename": "logo.png"},
]
PULL = {"repo": REPO, "number": 12}


def turns_of(job):
    return yaml.safe_load((job / "script.yaml").read_text("utf-8"))["steps"]


def played(cli, job, turns=None):
    script = write_script(cli.folder, turns_of(job) | turns) if turns else job / "script.yaml"
    return ["--provider", "script", "--script", script]


def evidence(cli, run_id):
    return cli.json("run", "inspect", run_id)["evidence"]


@contextmanager
def github_for(cli):
    with GitHubServer() as github:
        github.add_pull(12, files=FILES)
        cli.env |= {"GITHUB_API_URL": github.url, "GITHUB_TOKEN": TOKEN}
        yield github


def review(cli, turns=None, status=0):
    arguments = ["--workflow", REVIEW, "--params", json.dumps(PULL), "--no-wait"]
    return cli.json("agent", *arguments, *played(cli, REVIEW, turns), status=status)


def test_exactly_the_approved_text_is_posted_once(cli):
    comment = turns_of(REVIEW)["summarise"][0]["answer"]["comment"]
    with github_for(cli) as github:
        asked = review(cli, status=3)
        run_id = asked["run_id"]
        assert asked["pending_gates"][0]["display"].endswith(comment)
        assert github.comments[12] == []
        cli("run", "respond", run_id, "--choice", "approve", "--note", "Good catch.")
        cli("run", "respond", run_id, "--choice", "approve")
        done = cli.json("agent", "--run-id", run_id, *played(cli, REVIEW))
    assert [posted["body"] for posted in github.comments[12]] == [comment]
    assert (done["outputs"]["comment_id"], done["step_outputs"]["approve"]["note"]) == (
        1,
        "Good catch.",
    )
    record = evidence(cli, run_id)
    assert sorted(e["step_id"] for e in record if "[" in e["step_id"]) == ["review[0]", "review[3]"]
    assert TOKEN not in json.dumps(record)


def test_nothing_follows_a_review_with_no_findings(cli):
    clean = {"review[0]": [{"answer": {"findings": []}}]}
    with github_for(cli) as github:
        done = review(cli, clean | {"summarise": [{"answer": {"findings": [], "comment": ""}}]})
    assert (done["run_phase"], done["skipped_steps"]) == ("completed", ["approve", "post"])
    assert (done["outputs"], github.comments[12]) == ({"findings": [], "comment_id": None}, [])


def test_a_rejected_comment_is_not_posted(cli):
    with github_for(cli) as github:
        run_id = review(cli, status=3)["run_id"]
        cli("run", "respond", run_id, "--choice", "reject", status=1)
    assert (cli.json("run", "inspect", run_id)["run_phase"], github.comments[12]) == (
        "aborted",
        [],
    )


def test_an_assistant_reviews_the_files_over_mcp(cli):
    with github_for(cli) as github:
        cli("workflow", "register", REVIEW)
        with over_stdio(cli, "--gate-answers", "offered") as assistant:
            started = assistant("start_run", workflow_id="pr-review", params=PULL)
            run_id = started["run_id"]
            [action] = started["next_actions"]
            offered = [action["instruction"]["params"]["command"], *started["also_ready"]]
            assert offered == ["review[0]", "review[3]"]
            for name in reversed(offered):
                assistant.answer(run_id, name, {"findings": [name]})
            assistant.answer(run_id, "summarise", {"findings": offered, "comment": "Two faults."})
            gate_id = assistant("get_run_state", run_id=run_id)["pending_gate"]["gate_id"]
            answer = {"gate_id": gate_id, "choice": "approve", "note": "Fine."}
            assistant("submit_human_response", run_id=run_id, **answer)
            state = assistant("get_run_state", run_id=run_id)
    assert state["outputs"] == {"findings": offered, "comment_id": 1}
    assert [posted["body"] for posted in github.comments[12]] == ["Two faults."]
    assert "Fine." in json.dumps(evidence(cli, run_id))


DRAFTING = ["agent", DRAFT, "-p", "brief=One sentence that announces CSV export."]


@pytest.mark.parametrize(("ok", "rounds"), [(True, 2), (False, 3)])
def test_the_result_says_whether_the_draft_passed(cli, ok, rounds):
    turns = {"polish.critique": [{"answer": {"ok": ok, "advice": "Shorter."}}]}
    done = cli.json(*DRAFTING, *played(cli, DRAFT, turns))
    last = "You can now export any report as CSV."
    assert done["outputs"] == {"text": last, "passed": ok, "rounds": rounds, "advice": "Shorter."}
    prompts = [e["prompt"] for e in evidence(cli, done["run_id"]) if e["step_id"].endswith("write")]
    assert ["Name the format." in prompt for prompt in prompts] == [False, True, False][:rounds]


def test_the_cheap_model_drafts_and_the_strong_one_critiques(cli):
    answers = {"small": {"text": "A draft."}, "large": {"ok": True, "advice": ""}}
    server = AnthropicServer(
        lambda request: message(text(json.dumps(answers[request["model"]]))), models=tuple(answers)
    )
    cheap, strong = (
        ["--model-alias", f"{alias}=anthropic:{name}"]
        for alias, name in [("cheap", "small"), ("strong", "large")]
    )
    with server as model:
        refused = cli.json(*DRAFTING, *cheap, env=model.env, status=1)
        assert [fault["code"] for fault in refused["diagnostics"]] == ["MODEL_ALIAS_UNBOUND"]
        assert cli.json(*DRAFTING, *cheap, *strong, env=model.env)["outputs"]["passed"]
    assert [request["model"] for request in model.requests] == ["small", "large"]


def test_triage_survives_one_failure_and_does_no_work_twice_under_one_key(cli):
    command = ["agent", "--workflow", TRIAGE, "--idempotency-key", "night-1", *played(cli, TRIAGE)]
    first = cli.json(*command)
    results, failures = first["outputs"]["results"], first["outputs"]["failures"]
    assert (first["run_phase"], len(results), results[3]) == ("completed", 50, {"kind": "billing"})
    assert (
        [n for n, result in enumerate(results) if not result]
        == [17]
        == [f["index"] for f in failures]
    )
    assert "step 'classify" in failures[0]["error"]
    record = evidence(cli, first["run_id"])
    assert cli.json(*command) == first == cli.json(*command, "--strict", status=1)
    assert evidence(cli, first["run_id"]) == record
    assert len(cli.json("run", "list")["runs"]) == 1


def test_a_killed_triage_continues_with_only_the_tickets_that_were_left(cli, home):
    stuck = {"classify[5]": [{"answer": {"kind": "bug"}, "delay_seconds": 600}]}
    command = ["agent", "--workflow", TRIAGE, "--idempotency-key", "night-2"]
    driver = cli.fork(*command, *played(cli, TRIAGE, stuck))
    try:
        with realm.Realm(home) as store:
            run_id = eventually(lambda: store.run_with_key("nightly-triage", "night-2"))
            eventually(lambda: len(store.inspect(run_id)["evidence"]) >= 50)
    finally:
        driver.kill()
        driver.communicate()
    # The script now answers the one ticket only, so any other request would stop the run.
    script = write_script(cli.folder, {"classify[5]": [{"answer": {"kind": "question"}}]})
    done = cli.json(*command, "--provider", "script", "--script", script)
    assert (done["run_id"], done["outputs"]["results"][5]) == (run_id, {"kind": "question"})
    assert done["failed_elements"] == ["classify[17]"]


def test_the_editor_schema_accepts_the_jobs_and_sees_into_groups(cli):
    validator = jsonschema_rs.validator_for(json.loads(cli("schema").stdout))
    texts = [(job / "workflow.yaml").read_text("utf-8") for job in JOBS]
    assert all(validator.is_valid(yaml.safe_load(each)) for each in texts)
    for right, wrong in [("max: 3", "max: 21"), ("model: cheap", "modle: cheap")]:
        assert not validator.is_valid(yaml.safe_load(texts[1].replace(right, wrong)))
