"""Decides what a hook says to its client. If anything fails, the assistant goes on."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from realm.hooks.asking import ask
from realm.hooks.conversations import Conversation
from realm.hooks.payloads import Payload

MOST_REMINDERS = 3
_MOST_INPUT_BYTES = 64 * 1024 * 1024
_MOST_SENT_CHARS = 20_000
"""Far less is kept of a value, but a secret is found only if it arrives whole."""
_MOST_CONTEXT_CHARS = 9000
_DENY = 2
"""Every client takes this exit status for a denial, so nothing else may end with it."""
_FLAGS = ("--client", "--home", "--gate-answers", "--env-file")
_DENIAL = (
    "Realm: only a person answers a gate, so this command was not run. Show the user the "
    "question and the command. They run it in a terminal of their own."
)


def run_hook(arguments: Sequence[str]) -> int:
    try:
        hook = _Hook(_flags(arguments), _payload())
        if hook.denies():
            print(_DENIAL, file=sys.stderr)
            return _DENY
        said = hook.reply()
    except Exception as error:
        message = f"Realm's hook failed, and is holding the assistant to nothing: {error}"
        print(message, file=sys.stderr)
        said = {"systemMessage": message}
    if said:
        print(json.dumps(said))
    return 0


def _flags(arguments: Sequence[str]) -> dict[str, str]:
    words = [
        part
        for word in arguments
        for part in (word.split("=", 1) if word.startswith("--") else [word])
    ]
    flags = dict(zip(words[::2], words[1::2], strict=False))
    if len(words) % 2 or flags.keys() - _FLAGS:
        raise ValueError(f"it takes only {', '.join(_FLAGS)}, each with a value.")
    return flags


def _payload() -> Payload:
    if sys.stdin.isatty():
        raise ValueError("it is for an assistant's client to call. See: realm connect --help")
    data = sys.stdin.buffer.read(_MOST_INPUT_BYTES + 1)
    if len(data) > _MOST_INPUT_BYTES:
        raise ValueError("its input is over 64 MiB.")
    try:
        return Payload.of(dict(json.loads(data).items()))
    except (ValueError, AttributeError):
        raise ValueError("its input is not a JSON object.") from None


class _Hook:
    def __init__(self, flags: dict[str, str], payload: Payload) -> None:
        home = flags.get("--home") or os.environ.get("REALM_HOME") or "~/.realm"
        self._home, self._payload, self._flags = Path(home).expanduser().absolute(), payload, flags
        self._conversation = Conversation(self._home, payload.conversation)
        self._client = flags.get("--client", "cursor" if payload.is_cursors else "unnamed")
        # Cursor also calls the hooks that were set up for Claude Code.
        is_ours = payload.conversation and not (payload.is_cursors and self._client != "cursor")
        self._kind = payload.kind if is_ours else None

    def denies(self) -> bool:
        if not (self._kind == "before" and self._conversation.has_runs):
            return False
        modes = {os.environ.get("REALM_MCP_GATE_ANSWERS"), self._flags.get("--gate-answers")} - {
            None,
            "",
        }
        if (modes and modes <= {"offered", "permitted"}) or not self._payload.answers_a_gate:
            return False
        try:
            return any(each["has_gate"] for each in self._ask(is_denied=True).values())
        except Exception:  # It takes no store to know that this is a person's command.
            return True

    def reply(self) -> dict[str, Any] | None:
        fields, conversation = self._payload.fields, self._conversation
        if self._kind == "after" and (replies := self._payload.replies()):
            self._bind(replies)
            return None
        if self._kind == "start" and fields.get("source") == "clear" and not conversation.has_runs:
            conversation.take_over()
        if not conversation.has_runs:
            return None
        match self._kind:
            case "after" if not self._payload.is_realms_tool:
                self._report_call()
            case "stop" if fields.get("status", "completed") == "completed":
                return self._remind()
            case "start":
                return self._give_plans_back(
                    is_cleared=fields.get("source") in ("clear", "compact")
                )
            case "end" if fields.get("reason") == "clear":
                conversation.hand_over()
        return None

    def _bind(self, replies: list[dict[str, Any]]) -> None:
        with self._conversation.runs() as runs:
            for reply in replies:
                held = runs.pop(reply["run_id"], {"step": "", "progress": 0, "reminders": 0})
                calls = (
                    each["instruction"] for each in reply["next_actions"] if "instruction" in each
                )
                held["step"] = next(filter(None, (it["params"].get("command") for it in calls)), "")
                if reply["next_actions"] or reply["run_phase"] in ("running", "gate_waiting"):
                    runs[reply["run_id"]] = held

    def _report_call(self) -> None:
        payload = self._payload
        args = _shortened(payload.fields.get("tool_input"))
        self._ask(call={"tool": payload.tool, "args": args, "has_failed": payload.has_failed})

    def _remind(self) -> dict[str, Any] | None:
        standings, left = self._ask(), None
        with self._conversation.runs() as runs:
            for run_id in reversed([each for each in standings if each in runs]):
                held, standing = runs[run_id], standings[run_id]
                if standing["progress"] != held["progress"]:
                    held["progress"], held["reminders"] = standing["progress"], 0
                if not standing["to_do"] or held["reminders"] > MOST_REMINDERS:
                    continue
                held["reminders"] += 1
                if held["reminders"] > MOST_REMINDERS:
                    left = f"Realm: the assistant has stopped, though its run {run_id} is open."
                    continue
                return self._payload.keep_working(
                    f"The Realm run {run_id} is not finished: {standing['to_do']} "
                    "If a step cannot be done, decline_step says so, and lets you stop. "
                    f"This is reminder {held['reminders']} of {MOST_REMINDERS}."
                )
        return {"systemMessage": left} if left else None

    def _give_plans_back(self, *, is_cleared: bool) -> dict[str, Any] | None:
        standings = self._ask(wants_plan=True, is_cleared=is_cleared)
        plans = "\n\n".join(each["plan"] for each in reversed(standings.values()))
        hint = "Realm's get_run_state gives a run's next step."
        return self._payload.context(f"{plans[:_MOST_CONTEXT_CHARS]}\n{hint}") if plans else None

    def _ask(self, **more: object) -> dict[str, Any]:
        """Return where each open run stands, and forget those that have ended."""
        with self._conversation.runs() as runs:
            steps = {run_id: held["step"] for run_id, held in runs.items()}
        request = {"runs": steps, "client": self._client, "wants_plan": False, "is_cleared": False}
        request |= {"environ": dict(os.environ), **more}
        reply = ask(self._home, request, self._flags.get("--env-file"))
        if "error" in reply:
            raise RuntimeError(reply["error"])
        if ended := steps.keys() - reply["runs"].keys():
            with self._conversation.runs() as runs:
                for run_id in ended:
                    runs.pop(run_id, None)
        if reply["missing"]:
            raise LookupError(
                f"its store has no run {reply['missing'][0]}. Run realm connect again."
            )
        return dict(reply["runs"])


def _shortened(value: object) -> object:
    if isinstance(value, dict):
        return {key: _shortened(part) for key, part in value.items()}
    if isinstance(value, list):
        return list(map(_shortened, value[:100]))
    return value[:_MOST_SENT_CHARS] if isinstance(value, str) else value
