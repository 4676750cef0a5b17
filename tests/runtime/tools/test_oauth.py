"""`auth` on a tool server, against the MCP SDK's own authorization server."""

import json
import re
import stat
import subprocess
import sys

import httpx2
import pytest

from support.cli import tried
from support.oauth_server import CLIENT, oauth_server
from support.workflows import write_workflow

BROWSER = {
    "BROWSER": f"{sys.executable} -c 'import sys, urllib.request as u; u.urlopen(sys.argv[1])' %s"
}
AGENT = "agent", ".", "--json"


@pytest.fixture
def desk():
    with oauth_server() as provider:
        yield provider


def write(cli, desk, auth="oauth", then=""):
    first = {"tool": "desk:whoami", "input_map": {"then": {"$literal": then}}}
    steps = {"a": first, "b": {"tool": "desk:whoami", "depends_on": ["a"]}}
    write_workflow(cli.folder, steps, mcp_servers=[{"id": "desk", "url": desk.url, "auth": auth}])


def stored_bytes(home):
    return b"".join(file.read_bytes() for file in home.glob("realm.db*"))


def test_a_drive_never_prompts_and_goes_on_after_the_login_that_it_names(cli, desk, home):
    write(cli, desk)
    stopped = tried(cli, "agent", ".", env=BROWSER)
    assert (stopped.status, desk.issued) == (1, [])
    assert (
        tried(cli, *re.search(r"run: realm (.*)", stopped.text)[1].split(), env=BROWSER).status == 0
    )
    done = cli.json(*stopped.commands[0])
    assert (done["run_phase"], len(desk.calls)) == ("completed", 2)
    assert done["step_outputs"]["a"]["result"] == "You are [REDACTED]"
    assert not any(token.encode() in stored_bytes(home) for token in desk.issued)
    assert {stat.S_IMODE(file.stat().st_mode) for file in (home / "oauth").iterdir()} == {0o600}


def test_a_token_that_is_refused_in_mid_run_is_refreshed_and_hidden_too(cli, desk):
    write(cli, desk, then="access")
    cli("login", "desk", env=BROWSER)
    done = cli(*AGENT)
    assert (desk.refreshes, len(set(desk.calls))) == (1, 2)
    assert not any(token in done.stdout + done.stderr for token in desk.issued)


def test_a_revoked_login_stops_the_run_open_with_no_call_in_doubt(cli, desk):
    write(cli, desk, then="all")
    cli("login", "desk", env=BROWSER)
    stopped = json.loads(cli(*AGENT, status=1).stdout)
    assert [fault["code"] for fault in stopped["diagnostics"]] == ["MCP_LOGIN_NEEDED"]
    cli("login", "desk", env=BROWSER)
    cli("agent", "--run-id", stopped["run_id"])
    assert len(desk.calls) == 2


def test_logout_revokes_the_tokens(cli, desk):
    write(cli, desk)
    cli("login", "desk", "--scope", "admin", env=BROWSER)
    assert set(desk.scopes_asked) == {"tickets", "admin"}
    assert "Logged out of 'desk'" in cli("logout").stdout and not desk.access
    assert "no login" in cli("logout", "desk").stdout
    assert "realm login desk" in cli(*AGENT, status=1).stderr


def test_a_login_without_a_browser_takes_the_pasted_address(cli, desk):
    write(cli, desk)
    with cli.spawn("login", "desk", "--no-browser", stdin=subprocess.PIPE) as login:
        address = next(line.strip() for line in login.stderr if desk.base in line)
        login.communicate(httpx2.get(address).headers["location"] + "\n")
    assert login.returncode == 0 and cli.json("agent", ".")["run_phase"] == "completed"


def test_client_credentials_need_no_login_and_a_wrong_secret_is_not_shown(cli, desk, home):
    write(
        cli,
        desk,
        {"client_id": CLIENT[0], "client_secret": "${DESK_PASS}", "issuer": f"{desk.base}/cc"},
        "access",
    )
    done = cli(*AGENT, env={"DESK_PASS": CLIENT[1]})
    assert len(set(desk.calls)) == 2 and not (home / "oauth").exists()
    assert not any(token in done.stdout for token in desk.issued)
    refused = cli(*AGENT, env={"DESK_PASS": "wrongwrong"}, status=1)
    assert (
        "gave Realm no token" in refused.stderr
        and "wrongwrong" not in refused.stderr + refused.stdout
    )


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"auth": "oauth", "headers": {"authorization": "Bearer ${T}"}}, "Authorization header"),
        ({"auth": {"client_id": "a", "client_secret": "plain"}}, "LITERAL_CREDENTIAL"),
        ({"auth": {"client_id": "a"}}, "no 'client_secret'"),
        ({"auth": "basic"}, "must be 'oauth'"),
        ({"auth": "oauth", "url": None, "command": "x"}, "does not go with its transport"),
    ],
)
def test_faulty_settings_do_not_compile(cli, keys, said):
    server = {
        k: v for k, v in ({"id": "desk", "url": "https://desk.example/mcp"} | keys).items() if v
    }
    write_workflow(cli.folder, {"a": {"tool": "desk:whoami"}}, mcp_servers=[server])
    assert said in tried(cli, "validate", ".").text


def test_a_login_to_a_server_that_no_workflow_has_is_a_wrong_call(cli, desk):
    write(cli, desk)
    assert "a server 'dask'" in cli("login", "dask", status=2).stderr
