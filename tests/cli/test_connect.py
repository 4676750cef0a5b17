"""`realm connect`, judged by the bytes of the client's files."""

import json
import random
import shlex
import tomllib

import pytest

from realm.connect.clients import CLIENTS
from realm.connect.documents import JsonDocument

JSONC = """\
// The team's settings.
{
    "theme": "dark", // Keep it so.
    /* The others. */
    "mcpServers": {
        "docs": {"url": "https://docs.example/mcp"} // Ask first.
    },
    "mcp": {"docs": {"type": "remote"},},
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]},
    "version": 1
}
"""
TOML = """\
# The team's settings.
model = "gpt"  # Keep it so.

[mcp_servers.docs]
url = "https://docs.example/mcp"

# About what follows.
[features]
apps = false
"""
FILES = {
    "claude": [".mcp.json", ".claude/settings.local.json"],
    "codex": [".codex/config.toml", ".codex/hooks.json"],
    "cursor": [".cursor/mcp.json", ".cursor/hooks.json"],
    "gemini": [".gemini/settings.json"],
    "opencode": ["opencode.jsonc"],
}


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "it's a project $(x)").mkdir()
    return folder


@pytest.fixture
def connect(cli, project):
    return lambda *words, **more: cli("connect", *words, "--project", project, **more)


def contents(project):
    return {path: path.read_bytes() for path in project.rglob("*") if path.is_file()}


def save(path, data):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data if isinstance(data, bytes) else data.encode())


@pytest.mark.parametrize("client", CLIENTS)
def test_it_shows_then_writes_once_and_leaves_nothing_behind(connect, project, home, client):
    shown = connect(client).stdout
    assert str(home) in shown and "Still to do" in shown and not list(project.iterdir())
    connect(client, "--write")
    written = contents(project)
    assert "Changed" not in connect(client, "--write").stdout and contents(project) == written
    connect(client, "--remove")
    assert written and not list(project.iterdir())


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize(
    "saved",
    [str.encode, lambda it: it.replace("\n", "\r\n").encode("utf-8-sig")],
    ids=["plain", "windows"],
)
def test_every_other_setting_and_comment_stays(connect, project, client, saved):
    for name in FILES[client]:
        save(project / name, saved(TOML if name.endswith("toml") else JSONC))
        (project / name).chmod(0o640)
    before = contents(project)
    assert "docs.example" not in connect(client).stdout
    connect(client, "--write")
    for path in before:
        text = path.read_text("utf-8-sig")
        assert all(
            part in text for part in ("team's settings", "Keep it so", "docs.example", "realm")
        )
        assert path.stat().st_mode & 0o777 == 0o640
    connect(client, "--remove")
    assert contents(project) == before


@pytest.mark.parametrize(
    "text",
    [
        'mcp_servers.docs.url = "x"\nmodel = "m"\n',
        'mcp_servers = {docs = {url = "x"}}\n',
        '[mcp_servers.docs]\nurl = "x"\n[other]\na = 1\n[mcp_servers.more]\nurl = "y"',
        '[mcp_servers]\ndocs = {url = "x"}\n# The end.\n',
        "# Only a comment.\n",
    ],
)
def test_toml_in_any_layout_means_what_it_meant(connect, project, text):
    save(path := project / ".codex/config.toml", text)
    connect("codex", "--write")
    merged = tomllib.loads(path.read_text())
    assert merged["mcp_servers"].pop("realm")["required"] is True
    assert merged == {"mcp_servers": {}} | tomllib.loads(text)
    connect("codex", "--remove")
    assert tomllib.loads(path.read_text()) == tomllib.loads(text)
    assert path.read_text().count("#") == text.count("#")


@pytest.mark.parametrize(
    "data",
    ['{"hooks": ', "[]", '{"hooks": []}', '{"a": 1, "a": 2}', "{}".encode("utf-16"), "[" * 5000],
)
def test_a_file_that_it_cannot_use_changes_nothing(connect, project, data):
    save(project / ".codex/hooks.json", data)
    before = contents(project)
    said = connect("codex", "--write", status=1).stderr
    assert "hooks.json" in said and "No file was changed" in said and contents(project) == before


def test_a_new_store_replaces_the_old_and_the_users_own_flags_stay(connect, project, tmp_path):
    connect("gemini", "--write")
    settings = json.loads((path := project / ".gemini/settings.json").read_text())
    settings["mcpServers"]["realm"]["args"].append("--step-tools")
    settings["mcpServers"]["realm"] |= {"trust": False, "timeout": 5}
    path.write_text(json.dumps(settings))
    connect("gemini", "--write", env={"REALM_HOME": str(other := tmp_path / "new 'home'")})
    settings = json.loads(path.read_text())
    server, [group] = settings["mcpServers"]["realm"], settings["hooks"]["AfterAgent"]
    assert server["args"][-3:] == ["--project", str(project), "--step-tools"]
    assert (server["trust"], server["timeout"], server["env"]["REALM_HOME"]) == (
        False,
        5,
        str(other),
    )
    assert shlex.split(group["hooks"][0]["command"])[-2:] == ["--home", str(other)]


@pytest.mark.parametrize("client", CLIENTS)
def test_a_databases_password_is_in_no_file(connect, project, cli, client):
    url = {"REALM_DATABASE_URL": "postgresql://me:hunter22@127.0.0.1:9/db"}
    assert "shell that has REALM_DATABASE_URL" in connect(client, "--write", env=url).stdout
    written = b"".join(contents(project).values())
    assert b"hunter22" not in written and b'"postgresql"' in written
    assert "REALM_DATABASE_URL is not set" in cli("mcp", "--store", "postgresql", status=2).stderr


def test_leave_to_answer_gates_goes_from_the_server_and_the_hooks_alike(connect, project):
    assert "may answer gates" in connect("gemini", "--write", "--gate-answers", "offered").stdout
    connect("gemini", "--write")
    assert "offered" not in (project / ".gemini/settings.json").read_text()


def test_a_comment_and_an_env_file_in_realms_own_command_stay(connect, project):
    command = '["/old/realm", "mcp", // Mine.\n "--env-file", "my.env"]'
    save(path := project / "opencode.jsonc", f'{{"mcp": {{"realm": {{"command": {command}}}}}}}')
    connect("opencode", "--write")
    assert "// Mine." in path.read_text()
    words = JsonDocument(path.read_text()).value["mcp"]["realm"]["command"]
    assert words[-4:] == ["--project", str(project), "--env-file", "my.env"]


def test_a_setting_that_turns_realm_off_is_named(connect, project):
    save(project / ".claude/settings.local.json", '{"disableAllHooks": true,}')
    said = connect("claude", "--write").stdout
    assert "Change 'disableAllHooks'" in said and "trailing commas" in said


def test_nothing_is_written_if_a_folder_is_in_the_way(connect, project):
    (project / ".opencode").touch()
    connect("opencode", "--write", status=1)
    assert not (project / "opencode.json").exists()


def test_a_link_stays_a_link(connect, project, tmp_path):
    save(real := tmp_path / "dotfiles.json", "{}")
    (project / ".mcp.json").symlink_to(real)
    connect("claude", "--write")
    assert (project / ".mcp.json").is_symlink() and "realm" in real.read_text()


@pytest.mark.parametrize("seed", range(60))
def test_json_edits_keep_each_comment_and_mean_what_was_asked(seed):
    rng, keys = random.Random(seed), list("abc")[: seed % 4]

    def gap():
        return rng.choice(["", " ", "\n\t", " // c,}\n", '/* c" */'])

    members = ",".join(f'{gap()}"{key}"{gap()}:"//"{gap()}' for key in keys)
    text = f"{gap()}{{{members}{rng.choice(['', ',']) if keys else ''}{gap()}}}{gap()}"
    document, expected = JsonDocument(text), dict.fromkeys(keys, "//") | {"new": [{"x": 1}]}
    document.put(["new"], expected["new"])
    assert document.value == expected
    document.delete(["new"])
    assert document.value == dict.fromkeys(keys, "//")
    assert document.text.count(" c") == text.count(" c")
    for key in rng.sample(keys, len(keys)):
        document.delete([key])
    assert document.value == {}
