"""Turns a run's record into a script that replays its model turns."""

from realm_grammar.values import JsonObject
from realm_runtime.codes import Code
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.state import RunState
from realm_runtime.models.conversation import ANSWER_TOOL, DECLINE_TOOL
from realm_runtime.redaction import Redactor
from realm_runtime.workers.agent.answers import reason_in
from realm_runtime.workers.agent.transcript import WHOLE_STOPS


def script_of(run: RunState, redactor: Redactor) -> JsonObject:
    events = [entry.event for entry in run.entries]
    labels = {(e.work, e.call_id): e.tool for e in events if isinstance(e, ev.ToolCalled)}
    steps: dict[str, list[JsonObject]] = {}
    withheld: dict[ev.Work, bool] = {}
    for event in events:
        match event:
            case ev.Prompted():
                steps[str(event.work)], withheld[event.work] = [], event.withheld
            case ev.ModelReplied() if event.stop in WHOLE_STOPS and not withheld[event.work]:
                steps[str(event.work)].append(_turn(event, labels))
            case ev.StepFailed() if (
                withheld.get(event.work) and event.error["code"] == Code.STEP_DECLINED
            ):
                steps[str(event.work)].append({"decline": event.error["details"]["reason"]})
            case ev.Produced() if (
                run.plan.steps[event.step].execution == "agent" and not event.defaulted
            ):
                if event.fence is None or withheld.get(event.work, True):
                    # It was answered by hand or reused, or its turns are not on the record.
                    steps.setdefault(str(event.work), []).append({})
                # An accepted answer is recorded only as the step's output.
                last = steps[str(event.work)][-1]
                last.pop("text", None)
                last["answer"] = redactor.value(event.output)
    return {"steps": steps}


def _turn(reply: ev.ModelReplied, labels: dict[tuple[ev.Work, str], str]) -> JsonObject:
    turn: JsonObject = {"text": reply.text} if reply.text or not reply.tool_calls else {}
    for call in reply.tool_calls or ():
        if call["name"] == ANSWER_TOOL:
            turn["answer"] = call["arguments"]
        elif call["name"] == DECLINE_TOOL:
            turn["decline"] = reason_in(call["arguments"])
        else:
            label = labels.get((reply.work, call["id"]), call["name"])
            turn.setdefault("calls", []).append({"call": label, "arguments": call["arguments"]})
    return turn | ({"usage": reply.usage} if reply.usage else {})
