"""Reads what each client sends its hooks, and words a reply as that client takes it."""

import json
import re
import shlex
from collections.abc import Iterator
from typing import Any, NamedTuple

_KINDS = {
    **dict.fromkeys(("pretooluse", "beforetool", "beforeshellexecution"), "before"),
    **dict.fromkeys(("posttooluse", "posttoolusefailure", "aftertool"), "after"),
    **dict.fromkeys(("stop", "afteragent"), "stop"),
    "sessionstart": "start",
    "sessionend": "end",
}
_SHELLS = ("bash", "shell", "run_shell_command", "exec_command", "powershell", "write_stdin")
_MENTION = re.compile(
    r"(?:^|[;&|\n])[ \t]*(?:echo|printf|grep|rg|git +(?:commit|grep))\b"
    r"""(?:'[^']*'|"(?:[^"`$]|\$(?!\())*"|[^;&|\n'"`$])*"""
)
"""Such a command runs none of its words, up to the first that may hold another command."""
_OF_REALM = re.compile(r"(mcp_+)?realm_+[a-z]")
_GEMINIS_FAILURE = re.compile(r"^Exit Code: -?[1-9]", re.MULTILINE)
_MOST_DEPTH = 5
_OF_A_MOVE = ("run_id", "run_phase", "next_actions", "context_hint", "warnings")


class Payload(NamedTuple):
    kind: str | None
    conversation: str
    fields: dict[str, Any]

    @classmethod
    def of(cls, fields: dict[str, Any]) -> "Payload":
        kind = _KINDS.get(str(fields.get("hook_event_name")).lower())
        return cls(
            kind, str(fields.get("conversation_id") or fields.get("session_id") or ""), fields
        )

    @property
    def is_cursors(self) -> bool:
        return "cursor_version" in self.fields

    @property
    def tool(self) -> str:
        return str(self.fields.get("tool_name") or "")

    @property
    def is_realms_tool(self) -> bool:
        return bool(_OF_REALM.match(self.tool))

    @property
    def has_failed(self) -> bool:
        response = self.fields.get("tool_response")
        said = response if isinstance(response, dict) else {}
        is_error = said.get("error") or _GEMINIS_FAILURE.search(str(said.get("llmContent"))[-300:])
        return bool(is_error) or self.fields["hook_event_name"].lower().endswith("failure")

    @property
    def answers_a_gate(self) -> bool:
        if self.tool and self.tool.lower() not in _SHELLS:
            return False
        given = self.fields.get("tool_input", self.fields)
        parts = (
            (given.get(key) for key in ("command", "cmd", "chars"))
            if isinstance(given, dict)
            else [given]
        )
        scripts = (
            shlex.join(map(str, it)) if isinstance(it, list) else str(it or "") for it in parts
        )
        return any(map(_responds, scripts))

    def replies(self) -> list[dict[str, Any]]:
        """List Realm's replies that moved a run, under whatever name the server was set up."""
        if not (self.is_realms_tool or self.tool.lower().startswith("mcp")):
            return []
        return list(
            _replies_in(self.fields.get("tool_response", self.fields.get("tool_output")), 0)
        )

    def keep_working(self, reason: str) -> dict[str, Any]:
        return (
            {"followup_message": reason}
            if self.is_cursors
            else {"decision": "block", "reason": reason}
        )

    def context(self, text: str) -> dict[str, Any]:
        if self.is_cursors:
            return {"additional_context": text}
        return {"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": text}}


def _responds(script: str) -> bool:
    """Say whether it runs `realm run respond` with a choice, and does not merely mention that."""
    bare = re.sub(r"""['"\\]""", "", _MENTION.sub(";", script)) if "respond" in script else ""
    before, *rest = re.split(r"\brun\s+respond\b", bare, maxsplit=1)
    return bool(rest) and "realm" in before.lower() and "--choice" in rest[0]


def _replies_in(value: Any, depth: int) -> Iterator[dict[str, Any]]:
    """Each client wraps a reply in its own way, and some leave it as text."""
    if isinstance(value, str) and "run_id" in value:
        try:
            value = json.loads(value)
        except ValueError:
            return
    if isinstance(value, dict) and "terminal_state" in value:  # It only looked at the run.
        return
    if isinstance(value, dict) and all(key in value for key in _OF_A_MOVE):
        yield value
    elif isinstance(value, dict | list) and depth < _MOST_DEPTH:
        for part in value.values() if isinstance(value, dict) else value:
            yield from _replies_in(part, depth + 1)
