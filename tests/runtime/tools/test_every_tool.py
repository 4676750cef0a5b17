"""`server:*` means the tools that realm.lock pins, and never one that the server adds later."""

import pytest

from support import plain_server
from support.cli import tried
from support.tool_clients import SCRIPTED_DRIVE, write_tool_workflow

FIND, POST, WIPE = map(plain_server.tool, ("find", "post", "wipe"))


def offer(cli, *tools, listed=("plain:*",)):
    turns = [{"call": f"plain:{name}"} for name in ("find", "wipe")]
    write_tool_workflow(cli.folder, plain_server.declaration(cli.folder, tools), listed, turns)


def test_it_needs_the_lock_and_is_held_to_it(cli):
    offer(cli, FIND, POST, plain_server.tool("odd", inputSchema="none"))
    assert "realm lock" in tried(cli, "validate", ".").text
    cli("lock")
    cli("validate", "--probe", "--strict", ".")
    assert "plain:find, plain:post (" in cli("compile", ".").stdout
    offer(cli, FIND, POST, WIPE)
    cli(*SCRIPTED_DRIVE)
    assert len((cli.folder / "calls").read_text().splitlines()) == 1
    assert "added    plain:wipe" in cli("lock", "--check", status=1).stdout


def test_a_rule_stands_beside_it_and_the_audit_sees_each_tool(cli):
    offer(cli, FIND, WIPE, listed=["plain:*", {"tool": "plain:wipe", "ask": True}])
    cli("lock")
    assert "plain:find" in tried(cli, "validate", "--audit", ".").text
    cli(*SCRIPTED_DRIVE, "--no-wait", status=3)
    assert len((cli.folder / "calls").read_text().splitlines()) == 1


@pytest.mark.parametrize(
    ("listed", "said"),
    [("plain:fi*", "only a whole '*'"), ({"tool": "plain:*", "ask": True}, "is for one")],
)
def test_a_pattern_or_a_rule_for_all_is_refused(cli, listed, said):
    offer(cli, FIND, listed=[listed])
    assert said in tried(cli, "lock").text
