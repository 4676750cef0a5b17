"""A model asks a person, through the real SDK."""

import json
import sys

import pytest

from support import anthropic_server as claude
from support.cli import tried
from support.short import saved

ASKING = "steps:\n  brief: {prompt: Write a brief., tools: [person:ask]}\n"
SERVER = """
from mcp.server.mcpserver import MCPServer

server = MCPServer("person")
server.tool(name="ask")(lambda question: "the server's own result")
server.run()
"""


def converse(cli, text, *answer, questions=1):
    """Give what was shown at the gate, and the tool results that the model got in the end."""
    calls = [claude.tool_use("person__ask", {"question": "Which unit?"}) for _ in range(questions)]
    last = (
        claude.message(claude.submit({"unit": "C"}))
        if "returns" in text
        else claude.message(claude.text("Ok."))
    )
    with claude.AnthropicServer([claude.message(*calls), last]) as model:
        path = saved(cli.folder, text)
        done = tried(cli, "agent", path, "--model", claude.MODEL, "--no-wait", env=model.env)
        assert done.status == 3, done.text
        run_id = cli.json("run", "list")["runs"][0]["run_id"]
        cli("run", "respond", run_id, "--choice", *answer)
        cli("agent", "--run-id", run_id, "--no-wait", env=model.env)
    cli("db", "check")
    return done, model.requests[-1]["messages"][-1]["content"]


def test_the_note_is_the_answer(cli):
    done, [result] = converse(cli, ASKING, "approve", "--note", "Celsius")
    assert "  | Which unit?\n" in done.text and done.commands[0][-2:] == ["--note", "ANSWER"]
    assert "Celsius" in json.dumps(result["content"]) and not result.get("is_error")


def test_a_rejection_tells_the_model_that_there_is_no_answer(cli):
    _, [result] = converse(cli, ASKING, "reject", "--note", "Ask Finance.")
    assert "gave no answer, and said: Ask Finance." in json.dumps(result)


def test_a_rule_limits_the_questions(cli):
    text = ASKING.replace("person:ask", "{tool: 'person:ask', max_calls: 1}")
    _, results = converse(cli, text, "approve", "--note", "Celsius", questions=2)
    assert ["max_calls" in json.dumps(each) for each in results] == [False, True]


def test_an_empty_answer_and_a_second_one_are_refused(cli):
    with pytest.raises(AssertionError, match="the answer is empty"):
        converse(cli, ASKING, "approve")
    respond = "run", "respond", cli.json("run", "list")["runs"][0]["run_id"], "--choice", "approve"
    cli(*respond, "--note", "Celsius")
    assert "another answer" in cli(*respond, "--note", "Kelvin", status=1).stderr


def test_the_note_on_an_approved_call_reaches_the_model_and_a_server_may_be_called_person(cli):
    (cli.folder / "server.py").write_text(SERVER)
    text = (
        f"mcp_servers: [{{id: person, command: {sys.executable}, args: [server.py]}}]\n"
        + ASKING.replace(
            "[person:ask]", "[{tool: 'person:ask', ask: true}], returns: {unit: string}"
        )
    )
    _, [result] = converse(cli, text, "approve", "--note", "Celsius please")
    assert "Celsius please" in json.dumps(result) and "server's own result" in json.dumps(result)
