"""After a call has moved a run: runs Realm's own steps, and reports all that happened."""

from dataclasses import replace

from realm.mcp import envelope
from realm.mcp.tool import Caller
from realm_grammar.values import JsonObject
from realm_runtime.views import Happening, RunView

_GUARD_OUTCOMES = {"completed": "pass", "aborted": "abort", "failed": "resolution_error"}


def advanced(caller: Caller, command: str, before: RunView, happened: str) -> JsonObject:
    caller.runs_moved.append(before.run_id)
    view = caller.engine.advance(before, caller.actor, is_answer=command != "advance_run")
    reply, failure = envelope.about(caller, command, view, happened), None
    for each in view.news:
        if each.work:
            step = view.plan.steps[each.work.step]
            _note(reply, view, each, step.execution)
            if each.kind == "failed" and each.error:
                failure = failure or replace(each.error, step=str(each.work))
    ending, has_just_ended = view.ending, any(each.kind == "ended" for each in view.news)
    is_by_guard = ending and ending.arm in ("guard_abort", "guard_resolution_error")
    if ending and (is_by_guard or ending.arm == "gate_refused"):
        reply["ended_by"] = {"arm": ending.arm, "step": ending.step, "reason": ending.reason}
    if ending and view.phase == "failed" and has_just_ended:
        failure = view.cause
    stops = [] if view is before else view.stops
    reply["warnings"] += (f"{stop.code}: {stop.message} {stop.hint}".strip() for stop in stops)
    if failure and (view.phase == "failed" or failure.step in view.failed_finalizers):
        return envelope.stopped_at(reply, view, failure)
    if failure:
        reply["warnings"].append(
            f"Step '{failure.step}' failed, and the run went on: {failure.message}"
        )
    elif stops and stops[0].step and command in ("advance_run", stops[0].step):
        return envelope.stopped_at(reply, view, stops[0])
    return reply


def _note(reply: JsonObject, view: RunView, each: Happening, execution: str) -> None:
    name = str(each.work)
    if each.kind == "remarked":
        reply["warnings"].append(each.text)
    if each.kind == "defaulted":
        reply["settled_by_default"] = True
        reply.setdefault("defaulted_steps", []).append(name)
    if each.kind == "completed" and execution in ("auto", "guard"):
        reply.setdefault("chained_auto_steps", []).append({"step": name, "run_phase": view.phase})
    if execution == "guard" and each.kind in _GUARD_OUTCOMES:
        reply.setdefault("guards", []).append({"step": name, "outcome": _GUARD_OUTCOMES[each.kind]})
