"""After a call has moved a run: runs Realm's own steps, and reports all that happened."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from realm.mcp import envelope
from realm.mcp.tool import Caller
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import JsonObject
from realm_runtime.drive.options import DriveOptions
from realm_runtime.drive.session import drive
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.state import RunState
from realm_runtime.views.next_actions import owed_by_engine


def advanced(
    caller: Caller, command: str, run_id: str, happened: str, stored: Sequence[ev.Entry] = ()
) -> JsonObject:
    """`stored` is what the call itself has just written."""
    engine, entries = caller.engine, list(stored)
    with engine.read(run_id) as run:
        if not (owed_by_engine(run) or run.claims or run.open_gates):
            return _reply(caller, command, run, happened, entries, [])
    options = DriveOptions(observer=lambda _run, new: entries.extend(new))
    stops = asyncio.run(drive(engine, run_id, caller.actor, options))
    with engine.read(run_id) as run:
        return _reply(caller, command, run, happened, entries, stops)


def _reply(
    caller: Caller,
    command: str,
    run: RunState,
    happened: str,
    entries: list[ev.Entry],
    stops: list[Diagnostic],
) -> JsonObject:
    reply, failure = envelope.about(caller, command, run, happened), None
    for event in (entry.event for entry in entries):
        if isinstance(event, ev.WorkEvent):
            _note(reply, run, event)
        if (
            isinstance(event, ev.StepFailed)
            and event.fence
            and not run.plan.steps[event.step].on_outcome
        ):
            failure = failure or replace(Diagnostic.from_json(event.error), step=str(event.work))
    if run.halt and run.ending and run.plan.steps[run.halt.step].execution == "guard":
        reply["ended_by"] = {
            "arm": run.ending.arm,
            "step": run.halt.step,
            "reason": run.ending.reason,
        }
    reply["warnings"] += (f"{stop.code}: {stop.message} {stop.hint}".strip() for stop in stops)
    if failure and run.phase == "failed":
        return envelope.stopped_at(reply, run, failure)
    if failure:
        reply["warnings"].append(
            f"Step '{failure.step}' failed, and the run went on: {failure.message}"
        )
    elif stops and stops[0].step and command in ("advance_run", stops[0].step):
        return envelope.stopped_at(reply, run, stops[0])
    return reply


def _note(reply: JsonObject, run: RunState, event: ev.WorkEvent) -> None:
    name, kind = str(event.work), run.plan.steps[event.step].execution
    if isinstance(event, ev.Produced):
        reply["warnings"] += event.warnings or ()
        if event.defaulted:
            reply["settled_by_default"] = True
            reply.setdefault("defaulted_steps", []).append(name)
    if isinstance(event, ev.StepCompleted) and kind in ("auto", "guard"):
        reply.setdefault("chained_auto_steps", []).append({"step": name, "run_phase": run.phase})
    if kind == "guard" and (isinstance(event, ev.StepCompleted) or event is run.halt):
        outcome = {ev.StepCompleted: "pass", ev.StepSkipped: "abort"}.get(
            type(event), "resolution_error"
        )
        reply.setdefault("guards", []).append({"step": name, "outcome": outcome})
