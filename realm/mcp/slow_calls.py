"""A call that outlasts its client's patience goes on, and `wait_for_run` gives its reply."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from realm.mcp import envelope
from realm.mcp.actions import wait_action
from realm.mcp.tool import Caller
from realm_grammar.diagnostics import RealmError
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code
from realm_runtime.views import RunView

_MOST_KEPT = 256
_OF_THE_MOMENT = (
    *("run_version", "run_phase", "context_hint", "next_actions", "also_ready", "ready_count"),
    *("items", "gate", "pending_gates", "pending_gate_count"),
)


@dataclass(eq=False)
class Call:
    name: str
    caller: Caller
    reply: "asyncio.Task[JsonObject]"
    was_sent: bool = False
    """Its reply went out, though the client may no longer have been listening."""

    def is_about(self, caller: Caller, run_id: str) -> bool:
        named = (
            each.startswith(run_id) or run_id.startswith(each) for each in self.caller.runs_moved
        )
        return caller.actor == self.caller.actor and any(named)


class SlowCalls:
    """It has each call that moves a run, until its reply has reached the client."""

    def __init__(self) -> None:
        self._calls: list[Call] = []

    def add(self, call: Call) -> None:
        """An assistant that goes on with a run has had the replies that were sent about it."""
        run_id = next(iter(call.caller.runs_moved), None)
        self._calls = [
            each
            for each in self._calls[-_MOST_KEPT:]
            if not (each.was_sent and run_id and each.is_about(call.caller, run_id))
        ]
        self._calls.append(call)

    def awaited(self, caller: Caller, run_id: str) -> Call | None:
        """Give the oldest call on this run whose reply is still news."""
        self._calls = [each for each in self._calls if not _was_a_mere_wait(each)]
        about = (each for each in self._calls if run_id and each.is_about(caller, run_id))
        return next((it for it in about if it.name != "wait_for_run" or _is_left(it)), None)

    def delivered(self, call: Call, *, is_sure: bool) -> None:
        """A client may have given up in silence, and must still get what the run's state lacks."""
        reply = call.reply.result()
        codes = (each.get("error_code") for each in (reply, *reply.get("results", ())))
        is_needed = not is_sure and ("result" in reply or Code.CHECK_FAILED in codes)
        call.was_sent = True
        if call in self._calls and not is_needed:
            self._calls.remove(call)


def _is_left(call: Call) -> bool:
    return call.caller.is_gone.is_set()


def _was_a_mere_wait(call: Call) -> bool:
    if not (call.name == "wait_for_run" and call.reply.done() and _is_left(call)):
        return False
    reply = call.reply.result()
    return reply["status"] != "error" and not reply.get("chained_auto_steps")


def in_progress(caller: Caller, call: Call, command: str) -> JsonObject:
    reply = envelope.bare(command) | {"status": "in_progress", "timed_out": True}
    said = f"Realm is still working on your call of {call.name}. Do not send it again."
    try:
        run = caller.view(call.caller.runs_moved[-1])
    except (IndexError, RealmError):
        return reply | {"context_hint": f"{said} list_runs will show what it has started."}
    if _is_over(run):
        return envelope.about(caller, command, run, "") | {"timed_out": False}
    return reply | {
        "run_id": run.run_id,
        "run_version": run.version,
        "run_phase": run.phase,
        "in_progress_steps": [str(claim.work) for claim in run.claims],
        "context_hint": f"{said} wait_for_run gives its reply.",
        "next_actions": [wait_action(run.run_id)],
    }


def has_ended(caller: Caller, run_id: str) -> bool:
    with suppress(RealmError):
        return _is_over(caller.view(run_id))
    return False


def _is_over(run: RunView) -> bool:
    return bool(run.ending and not run.finalizers)


def as_of_now(caller: Caller, reply: JsonObject) -> JsonObject:
    """Keep what a late reply says of its own call, and bring the rest up to date."""
    reply = reply | {"timed_out": reply.get("timed_out", False)}
    if not reply.get("run_id"):
        return reply
    try:
        run = caller.view(reply["run_id"])
    except RealmError:
        return reply
    if reply.get("run_version") == run.version:
        return reply
    now = envelope.about(caller, reply.get("command", "wait_for_run"), run, "")
    if reply.get("error_code") == Code.CHECK_FAILED and reply["command"] not in map(str, run.ready):
        return now | {"timed_out": False}
    stale = (*_OF_THE_MOMENT, *(() if reply.get("status") == "error" else ("status",)))
    return now | {key: value for key, value in reply.items() if key not in stale}
