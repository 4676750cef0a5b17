"""An assistant's calls of a step's tools, judged by what the tool's server got."""

import pytest

from support import bank, library_server, plain_server
from support.workflows import agent, compiled


@pytest.fixture
def reading(store, tmp_path):
    def start(call, *tools, **keys):
        steps = {"read": agent(tools=list(tools), input_schema={"type": "object"}, **keys)}
        steps["later"] = steps["read"] | {"depends_on": ["read"]}
        store.register(compiled(tmp_path, steps, mcp_servers=[library_server.declaration()]))
        (tmp_path / "calls").touch()
        return call("start_run", workflow_id="sample")

    return start


def got(folder):
    return (folder / "calls").read_text().split()


def test_without_the_flag_a_step_says_that_its_tools_are_not_given(call, reading):
    [action] = reading(call, "library:page")["next_actions"]
    assert (action["tools"], action["tools_provided"]) == (["library:page"], False)
    assert "decline_step" in action["tools_note"]
    assert call("get_workflow_protocol", workflow_id="sample")["steps"][0]["tools_note"]
    assert "--step-tools" in call("call_tool")["context_hint"]


def test_only_listed_tools_of_a_ready_step_are_called_up_to_its_limit(
    connect, reading, store, tmp_path
):
    call = connect(step_tools=True)
    at = {"run_id": reading(call, "library:page", max_tool_calls=3)["run_id"], "command": "read"}
    assert [each["tool"] for each in call("list_step_tools", **at)["tools"]] == ["library:page"]
    assert call("call_tool", **at | {"command": "later"}, tool="library:page")["status"] == "error"
    assert call("call_tool", **at, tool="library:picture")["error_code"] == "CALL_REFUSED"
    replies = [call("call_tool", **at, tool="library:page", arguments={"n": n}) for n in (1, 2, 3)]
    assert [each.get("result") for each in replies] == ["page 1;", "page 2;", None]
    assert got(tmp_path) == ["1", "2"]
    assert call("execute_step", **at)["status"] == "ok"
    calls = store.inspect(at["run_id"])["evidence"][0]["tool_calls"]
    assert [each.get("refused") for each in calls] == [True, None, None]


def test_a_link_does_not_take_a_call_out_of_its_folder(connect, store, tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/latest").symlink_to("..")
    server = plain_server.declaration(tmp_path, [plain_server.tool("write")])
    rule = {"tool": "plain:write", "allow": "args.path under 'docs'"}
    step = agent(tools=[rule], input_schema={"type": "object"})
    store.register(compiled(tmp_path, {"s": step}, mcp_servers=[server]))
    call = connect(step_tools=True)
    at = {"run_id": call("start_run", workflow_id="sample")["run_id"], "command": "s"}
    refused = call("call_tool", **at, tool="plain:write", arguments={"path": "docs/latest/a"})
    assert (refused["error_code"], (tmp_path / "calls").exists()) == ("CALL_REFUSED", False)
    assert call("call_tool", **at, tool="plain:write", arguments={"path": "docs/a"})["result"]


def test_a_secret_in_a_result_is_hidden(connect, reading):
    call = connect(step_tools=True, environ={"BANK_TOKEN": "heron-5521-reed"})
    at = {"run_id": reading(call, "library:page")["run_id"], "command": "read"}
    reply = call("call_tool", **at, tool="library:page", arguments={"n": "heron-5521-reed"})
    assert reply["result"] == "page [REDACTED];"


def test_rules_hold_and_an_approved_call_is_made_once(connect, reading, store, tmp_path):
    call = connect(step_tools=True)
    rule = {"tool": "library:page", "allow": "args.n < 100", "ask": "args.n > 10"}
    run_id = reading(call, rule)["run_id"]

    def page(n):
        at = {"run_id": run_id, "command": "read", "tool": "library:page"}
        return call("call_tool", **at, arguments={"n": n})["status"]

    assert [page(1), page(500), page(50), page(50)] == ["ok", "error", "confirm_required", "error"]
    store.respond(run_id, None, "approve")
    assert [page(50), page(50)] == ["ok", "confirm_required"]
    store.respond(run_id, None, "approve")
    assert page(60) == "confirm_required"
    store.respond(run_id, None, "reject", note="Try 6.")
    held = call("wait_for_run", run_id=run_id)["next_actions"][0]["held_call"]
    assert (held["arguments"], held["choice"], held["note"]) == ({"n": 60}, "reject", "Try 6.")
    assert page(60) == "error"
    assert got(tmp_path) == ["1", "50"]


@pytest.fixture
def paying(connect, store, tmp_path):
    def start(faults, prompt="Pay.", **environ):
        servers = bank.open_bank(tmp_path, faults)["mcp_servers"]
        steps = {"pay": agent(tools=["bank:pay"], prompt=prompt, input_schema={"type": "object"})}
        store.register(compiled(tmp_path, steps, mcp_servers=servers))
        call = connect(step_tools=True, environ=environ)
        run_id = call("start_run", workflow_id="sample")["run_id"]
        at = {"run_id": run_id, "command": "pay", "tool": "bank:pay"}
        return lambda name: call("call_tool", **at, arguments={"name": name})

    return start


def test_a_mark_copied_from_the_prompt_is_not_sent(paying, tmp_path):
    pay = paying({}, "Pay heron-5521-reed.", BANK_TOKEN="heron-5521-reed")
    assert (pay("[REDACTED]")["error_code"], pay("rent")["status"]) == ("CALL_REFUSED", "ok")
    assert bank.paid(tmp_path) == ["rent"]


def test_a_call_whose_reply_was_lost_is_said_to_be_in_doubt(paying, tmp_path):
    reply = paying({"rent": ["dies_after"]})("rent")
    assert ("may have taken effect" in reply["errors"][0], bank.paid(tmp_path)) == (True, ["rent"])
    assert reply["agent_action"] == "report_to_user"
