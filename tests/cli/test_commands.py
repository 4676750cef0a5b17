"""The command's output, and what it does with bad input."""

import shlex

import pytest

from support.workflows import agent, auto, write_script, write_workflow

FAULTY = """\
id: faulty
name: Faulty
version: 1
steps:
  first:
    description: One.
    execution: agent
    promt: Hello
  second:
    description: Two.
    execution: agent
    depends_on: [frist]
"""


def test_validate_shows_every_fault_in_place(cli, tmp_path):
    (tmp_path / "workflow.yaml").write_text(FAULTY)
    shown = cli("validate", ".", status=1).stdout
    assert "workflow.yaml:8:5: error[UNKNOWN_STEP_KEY]" in shown
    assert "  12 |     depends_on: [frist]\n     |                  ^^^^^\n     = help:" in shown

    [file] = cli.json("validate", ".", status=1)["files"]
    found = [(d["line"], d["column"], d["did_you_mean"]) for d in file["diagnostics"]]
    assert found == [(8, 5, "prompt"), (12, 18, "first")]
    assert (file["valid"], file["workflow_id"], file["digest"]) == (False, "faulty", None)


def test_compile_prints_digests_and_dependencies(cli, tmp_path):
    write_workflow(tmp_path, {"a": auto(), "b": agent("a")})
    plan = cli.json("compile", ".")
    assert plan["digest"] == cli.json("validate", ".")["files"][0]["digest"]
    assert [step["depends_on"] for step in plan["steps"].values()] == [[], ["a"]]
    assert plan["digest"] in cli("compile", ".").stdout


def test_what_init_scaffolds_runs_and_registers(cli):
    advice = cli("workflow", "init", "My Flow").stdout
    for line in advice.splitlines()[1:]:
        last = cli(*shlex.split(line)[1:])
    assert "Run complete" in last.stdout
    cli("workflow", "register", "My Flow")
    assert cli("workflow", "list").stdout.splitlines() == [
        "ID       NAME     VERSION  ORIGIN  SCHEMA",
        "my-flow  My Flow  1        human   1 (current)",
    ]
    assert "already exists" in cli("workflow", "init", "My Flow", status=1).stderr


@pytest.mark.parametrize(
    ("command", "status", "says"),
    [
        ("agent --workflow absent.yaml", 1, "absent.yaml"),
        ("agent --workflow . --params {oops", 2, "--params is not valid JSON"),
        ("agent --workflow . --params [1]", 2, "must be a JSON object"),
        ("agent --workflow . --provider anthropic --model m", 1, "ANTHROPIC_API_KEY is not set"),
        ("agent --run-id 12345678", 1, "Run not found"),
        ("agent", 2, "either --workflow"),
        ("agent --wrokflow .", 2, "--workflow"),
    ],
)
def test_a_refused_drive_says_why_and_creates_nothing(cli, tmp_path, store, command, status, says):
    write_workflow(tmp_path, {"a": agent()})
    result = cli.json(*command.split(), status=status)
    assert says in result["diagnostics"][0]["message"]
    assert result["run_id"] is None
    assert store.runs() == []


def test_a_run_without_agent_steps_needs_no_key(cli, tmp_path):
    write_workflow(tmp_path, {"a": auto()})
    assert cli.json("agent", "--workflow", ".")["run_phase"] == "completed"


def test_control_sequences_never_reach_the_terminal_and_any_locale_works(cli, tmp_path):
    write_workflow(tmp_path, {"a": agent(description="Größe \x1b[2J")})
    script = write_script(tmp_path, {"a": [{"answer": {"text": "鍵 \x9b31m"}}]})
    latin = {"PYTHONIOENCODING": "ascii"}
    for env in ({}, latin):
        shown = cli("agent", "--workflow", ".", "--script", script, env=env).stdout
        assert not {"\x1b", "\x9b"} & set(shown)
    result = cli.json("agent", "--workflow", ".", "--script", script, env=latin)
    assert result["step_outputs"] == {"a": {"text": "鍵 \x9b31m"}}
