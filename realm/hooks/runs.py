"""The part of a hook that needs the store: it records, and says where each run stands."""

from pathlib import Path

from realm.client import Realm
from realm.text.plain import one_line
from realm_grammar.diagnostics import RealmError
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code, Is, classes_of
from realm_runtime.engine import Engine
from realm_runtime.engine.reported_calls import report_call, report_denial
from realm_runtime.system.bugs import internal_error
from realm_runtime.system.settings import is_over_mcp
from realm_runtime.views import CallReported, RunView

_TASK_WIDTH = 1000
_STEP_WIDTH = 150
_MOST_STEPS = 30


def answer_alone(home: Path, env_file: str | None, request: JsonObject) -> JsonObject:
    with Realm(home, env_file=env_file) as store:
        return answer(store.runtime, request)


def answer(engine: Engine, request: JsonObject) -> JsonObject:
    """`runs` has those that are open. With an `error`, nothing is known of them."""
    try:
        views, missing = [], []
        for run_id in request["runs"]:
            try:
                views.append(engine.view(engine.resolve(run_id)))
            except RealmError as error:
                if Is.NOT_FOUND not in classes_of(error.code):
                    raise
                missing.append(run_id)
        views = [view for view in views if not view.ending]
        _record(engine, views, request)
        runs = {view.run_id: _standing(view, request["wants_plan"]) for view in views}
        return {"runs": runs, "missing": missing}
    except RealmError as error:
        return {"error": error.diagnostic.message}
    except Exception as error:
        return {"error": internal_error(error).message}


def _record(engine: Engine, views: list[RunView], request: JsonObject) -> None:
    at_work = [view for view in views if view.ready or view.claims] or views
    if at_work and (call := request.get("call")):
        run_id = at_work[-1].run_id
        reported = CallReported(work=request["runs"][run_id], client=request["client"], **call)
        report_call(engine, run_id, reported, request["environ"])
    for view in views if request.get("is_denied") else ():
        if view.gate_ids:
            report_denial(engine, view.run_id, request["client"])


def _standing(view: RunView, wants_plan: bool) -> JsonObject:
    return {
        "progress": len(view.settled) + sum(view.rejections.values()),
        "has_gate": bool(view.gate_ids),
        "to_do": _to_do(view),
        "plan": _plan(view) if wants_plan else None,
    }


def _to_do(view: RunView) -> str | None:
    """Say what is left for the assistant, unless it may stop."""
    answered = (it for it in reversed(view.settled) if it.state != "skipped")
    last = next((it for it in answered if view.plan.steps[it.work.step].execution == "agent"), None)
    if view.gate_ids or (last and last.error and last.error.code == Code.STEP_DECLINED):
        return None
    if view.ready:
        return f"its step '{view.ready[0]}' is ready. get_run_state gives that step."
    if own := [claim for claim in view.claims if is_over_mcp(claim.holder)]:
        return f"its step '{own[0].work}' is in progress. wait_for_run waits for that."
    if set(view.owed) - view.obstacles.keys():
        return "Realm has steps of its own to run. advance_run runs them."
    return None


def _plan(view: RunView) -> str:
    steps = [it for it in view.steps if not it.is_element]
    left = next((at for at, it in enumerate(steps) if it.state != "completed"), 0)
    start = max(0, min(left - 5, len(steps) - _MOST_STEPS))
    shown = ((it, view.plan.steps[it.work.step]) for it in steps[start : start + _MOST_STEPS])
    said = (f"- {it.name} ({it.state}): {step.description}" for it, step in shown)
    lines = [one_line(view.redactor.text(line), _STEP_WIDTH) for line in said]
    more = [f"It has {len(steps)} steps in all."] if len(steps) > len(lines) else []
    task = one_line(view.redactor.text(view.plan.task or view.plan.name), _TASK_WIDTH)
    return "\n".join([f"The Realm run {view.run_id} is open. Its task: {task}", *lines, *more])
