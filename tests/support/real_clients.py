"""Runs an assistant's real program against a scripted model.

As a program, this is what runs inside a network namespace that has only loopback.
"""

import json
import os
import platform
import subprocess
import sys
from pathlib import Path

from support import client_scripts
from support import client_wires as wires
from support.programs import require

MODULES = Path(__file__).parents[1] / "assistants" / "node_modules"
_CPU = "arm64" if platform.machine() == "aarch64" else "x64"
PROGRAMS = {
    "claude": MODULES / f"@anthropic-ai/claude-code-linux-{_CPU}/claude",
    "codex": MODULES / ".bin/codex",
    "gemini": MODULES / ".bin/gemini",
    "opencode": MODULES / f"opencode-linux-{_CPU}/bin/opencode",
}
PROMPT = "Do the job with Realm."


def play(client, script, project, home, **settings):
    """Return what the script noted."""
    require(str(PROGRAMS[client]))
    path = os.pathsep.join([str(Path(sys.executable).parent), str(Path(require("node")).parent)])
    tests = Path(__file__).parents[1]
    environ = {
        "HOME": home,
        "PATH": f"{path}:/usr/bin:/bin",
        "LANG": "C.UTF-8",
        "PYTHONPATH": tests,
    }
    alone = [
        require("bwrap"),
        "--dev-bind",
        "/",
        "/",
        "--unshare-net",
        "--unshare-pid",
        "--proc",
        "/proc",
    ]
    words = [sys.executable, "-m", __name__, client, script.__name__, json.dumps(settings)]
    done = subprocess.run(
        [*alone, "--die-with-parent", *words],
        cwd=project,
        env={name: str(value) for name, value in environ.items()},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stderr[-6000:]
    return json.loads(done.stdout)


def _save(name, text):
    (path := Path.home() / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text if isinstance(text, str) else json.dumps(text))


def _run(client, *words, **environ):
    environ = {name: it for name, it in os.environ.items() if name != "PYTHONPATH"} | environ
    command = [PROGRAMS[client], *words]
    subprocess.run(command, env=environ, stdin=subprocess.DEVNULL, stdout=sys.stderr, check=True)


def codex(url, seconds=None):
    """The two things that a person must do are done here: trusting the folder, and the hooks."""
    _save(
        ".codex/config.toml",
        f"""
        model = "gpt-5.5"
        model_provider = "mock"
        check_for_update_on_startup = false
        analytics.enabled = false
        feedback.enabled = false
        otel.metrics_exporter = "none"
        features = {{plugins = false, apps = false, daemon_updates = false, in_app_updates = false}}
        model_providers.mock = {{name = "m", base_url = "{url}/v1", env_key = "KEY", wire_api = "responses"}}
        projects."{Path.cwd()}".trust_level = "trusted"
        """,
    )
    limit = ["-c", f"mcp_servers.realm.tool_timeout_sec={seconds}"] if seconds else []
    flags = ["--json", "-s", "danger-full-access", "--dangerously-bypass-hook-trust", *limit]
    _run("codex", "exec", *flags, PROMPT, KEY="x")


def gemini(url, seconds=None):
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }
    _save(".gemini/settings.json", settings)
    if seconds:
        _set_limit(".gemini/settings.json", "mcpServers", seconds)
    flags = ["-m", "gemini-2.5-pro", "--approval-mode", "yolo", "-o", "stream-json"]
    environ = {"GEMINI_API_KEY": "x", "GOOGLE_GEMINI_BASE_URL": url}
    _run("gemini", *flags, "-p", PROMPT, **environ, GEMINI_CLI_TRUST_WORKSPACE="true")


def opencode(url, seconds=None, has_server=False):
    model = {"m": {"limit": {"context": 200_000, "output": 8000}}}
    options = {"baseURL": f"{url}/v1", "apiKey": "x"}
    mock = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": model}
    settings = {"autoupdate": False, "share": "disabled", "model": "mock/m"}
    settings |= {"enabled_providers": ["mock"], "provider": {"mock": mock}}
    _save(".config/opencode/opencode.json", settings)
    if seconds:
        _set_limit("opencode.json", "mcp", seconds)
    off = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "CLAUDE_CODE")
    environ = {f"OPENCODE_DISABLE_{name}": "1" for name in off} | {"npm_config_offline": "true"}
    if not has_server:
        return _run("opencode", "run", "--format", "json", PROMPT, **environ)
    # Its own screen talks to such a server, which outlives a turn.
    command, pipe = [PROGRAMS["opencode"], "serve", "--port", "4096"], subprocess.PIPE
    with subprocess.Popen(command, env=os.environ | environ, stdout=pipe, stderr=pipe) as server:
        try:
            next(line for line in server.stdout if b"listening" in line)
            _run("opencode", "run", "--attach", "http://127.0.0.1:4096", PROMPT, **environ)
            return next(line for line in server.stderr if b"the assistant has stopped" in line)
        finally:
            server.kill()


def claude(url, seconds=None):
    environ = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "x"}
    environ |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1"}
    environ |= {"MCP_TOOL_TIMEOUT": str(1000 * seconds)} if seconds else {}
    _save(".claude.json", {"projects": {str(Path.cwd()): {"hasTrustDialogAccepted": True}}})
    _run("claude", "-p", PROMPT, "--allowedTools", "Bash", **environ)


def _set_limit(name, key, seconds):
    settings = json.loads(Path(name).read_text())
    settings[key]["realm"]["timeout"] = 1000 * seconds
    Path(name).write_text(json.dumps(settings))


WIRES = {
    "codex": wires.Responses,
    "gemini": wires.Gemini,
    "opencode": wires.Chat,
    "claude": wires.Messages,
}


def main(client, name, settings):
    notes = {}
    with WIRES[client](getattr(client_scripts, name)(notes)) as model:
        try:
            globals()[client](model.url, **json.loads(settings))
        finally:
            if model.error:
                raise model.error
    print(json.dumps(notes))


if __name__ == "__main__":
    main(*sys.argv[1:])
