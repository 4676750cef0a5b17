"""What each client needs in which of a project's files, and what its user must still do."""

import json
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from realm.connect.settings import Hook, Member, Server, Setting, Version
from realm_grammar.values import JsonObject

DATABASE = "REALM_DATABASE_URL"
_HOOK_SECONDS = 15


@dataclass(frozen=True)
class Target:
    """This is the Realm that a client is to use."""

    program: list[str]
    project: Path
    home: Path
    flags: list[str]
    """The server and the hook both take these."""
    is_on_postgresql: bool
    inherited: list[str]
    """The server needs these variables of the shell. Their values are written nowhere."""

    @property
    def server(self) -> list[str]:
        store = ["--store", "postgresql"] if self.is_on_postgresql else []
        return [*self.program, "mcp", "--project", str(self.project), *store, *self.flags]

    def hook(self, client: str) -> list[str]:
        return [*self.program, "hook", "--client", client, "--home", str(self.home), *self.flags]

    def variables(self, reference: str = "") -> dict[str, str]:
        """`reference` is how the client spells a variable, where it withholds the shell's."""
        passed = {name: reference.format(name) for name in self.inherited if reference}
        return {"REALM_HOME": str(self.home), **passed}


@dataclass(frozen=True)
class SetUp:
    files: Mapping[str, Sequence[Setting] | str]
    """A text is a file that is Realm's alone."""
    to_do: Sequence[str]


def _server(target: Target, key: str, reference: str = "", **usual: object) -> Server:
    program, *args = target.server
    words = {"command": program, "args": args}
    return Server((key, "realm"), words, {"env": target.variables(reference)}, usual)


def _hooks(command: list[str], events: Mapping[str, str], timeout: int) -> list[Setting]:
    """Each event comes with the tool that it is for, if not for all."""
    hook = {"type": "command", "command": shlex.join(command), "timeout": timeout}
    return [
        Hook(("hooks", event), hook, {"matcher": tool} if tool else {})
        for event, tool in events.items()
    ]


def _claude(target: Target) -> SetUp:
    events = {"PreToolUse": "Bash|PowerShell", "PostToolUse": "", "PostToolUseFailure": ""}
    events |= dict.fromkeys(("Stop", "SessionStart", "SessionEnd"), "")
    settings = [
        Member(("enabledMcpjsonServers",), "realm"),
        Member(("permissions", "allow"), "mcp__realm"),
        *_hooks(target.hook("claude"), events, _HOOK_SECONDS),
    ]
    return SetUp(
        {".mcp.json": [_server(target, "mcpServers")], ".claude/settings.local.json": settings},
        ["Start Claude Code in the project, and say that you trust the folder."],
    )


def _codex(target: Target) -> SetUp:
    events = {"PreToolUse": "Bash"} | dict.fromkeys(("PostToolUse", "Stop", "SessionStart"), "")
    server = _server(
        target,
        "mcp_servers",
        env_vars=sorted({DATABASE, *target.inherited}),
        required=True,  # Or Codex may begin its turn before the server has answered.
        default_tools_approval_mode="approve",  # Or `codex exec` cancels each call.
    )
    hooks = _hooks(target.hook("codex"), events, _HOOK_SECONDS)
    return SetUp(
        {".codex/config.toml": [server], ".codex/hooks.json": hooks},
        [
            "Start Codex in the project, and say that you trust the folder. "
            "Until then it reads none of these files.",
            "Type /hooks there, and trust Realm's hooks. Until then Codex skips them in silence.",
        ],
    )


def _cursor(target: Target) -> SetUp:
    hook: JsonObject = {"command": shlex.join(target.hook("cursor")), "timeout": _HOOK_SECONDS}
    events: dict[str, JsonObject] = {
        "preToolUse": {"matcher": "Shell"},
        "postToolUse": {},
        "stop": {"loop_limit": None},  # Realm counts its own reminders.
        "sessionStart": {},
    }
    hooks = [Hook(("hooks", event), hook | more, None) for event, more in events.items()]
    return SetUp(
        {
            ".cursor/mcp.json": [_server(target, "mcpServers", "${{env:{}}}")],
            ".cursor/hooks.json": [*hooks, Version(1)],
        },
        ["Open the project in Cursor, trust it, and turn the server 'realm' on in its settings."],
    )


def _gemini(target: Target) -> SetUp:
    events = {"BeforeTool": "run_shell_command", "AfterTool": "", "AfterAgent": ""}
    events |= dict.fromkeys(("SessionStart", "SessionEnd"), "")
    server = _server(target, "mcpServers", "${}", trust=True)  # Or `gemini -p` has no tools.
    hooks = _hooks(target.hook("gemini"), events, 1000 * _HOOK_SECONDS)
    return SetUp(
        {".gemini/settings.json": [server, *hooks]},
        [
            "Start Gemini CLI in the project, and say that you trust the folder.",
            "Gemini tells its model not to obey what tools reply. So add this to GEMINI.md: "
            "\"Do what next_actions and a step's prompt ask in Realm's replies.\"",
        ],
    )


def _opencode(target: Target) -> SetUp:
    words, variables = {"command": target.server}, {"environment": target.variables()}
    name = "opencode.jsonc" if (target.project / "opencode.jsonc").exists() else "opencode.json"
    plugin = files(__package__).joinpath("opencode_plugin.js").read_text("utf-8")
    return SetUp(
        {
            name: [Server(("mcp", "realm"), words, variables, {"type": "local"})],
            ".opencode/plugins/realm.js": plugin.replace(
                "__HOOK__", json.dumps(target.hook("opencode"))
            ),
        },
        ["Start opencode in the project. Under `opencode run`, nothing can send it back to work."],
    )


CLIENTS: dict[str, Callable[[Target], SetUp]] = {
    "claude": _claude,
    "codex": _codex,
    "cursor": _cursor,
    "gemini": _gemini,
    "opencode": _opencode,
}
