"""Tells an assistant what to do next, and leaves out what it has said or been told already."""

from realm.mcp import repeats
from realm.mcp.tool import Caller
from realm.records.next_actions import (
    advance_actions,
    instruction,
    offered,
    step_instruction,
    step_task,
)
from realm.text.plain import counted
from realm_compiler.program.plan import Step
from realm_grammar.values import JsonObject, compact
from realm_grammar.vocabulary import ASK_A_PERSON
from realm_runtime.views import GateView, RunView, Work

MOST_STEPS_NAMED = 20
_NAMED_AFTER_ONE_ANSWER = 5
_AFTER_A_HOLD = {
    True: "It is not made until you send it to call_tool again, unchanged.",
    False: "It was not made. Do without it, or call decline_step.",
}


def actions_for(caller: Caller, run: RunView) -> JsonObject:
    """Returns `next_actions`, with one gate and one step, and the fields that name the others."""
    gates, (steps, others) = run.first_gates, _ready_work(caller, run)
    if len(gates) > 1:
        others["pending_gates"] = [
            {"gate_id": it.gate_id, "step_name": it.name, "choices": list(it.settings.choices)}
            for it in gates
        ]
    if len(run.gate_ids) > len(gates):
        others["pending_gate_count"] = len(run.gate_ids)
    asking = (_gate_action(caller, run.run_id, gate) for gate in gates[:1])
    actions = [*asking, *steps, *advance_actions(run)]
    is_held_by_another = not (actions or run.ending or run.stops)
    return {"next_actions": [wait_action(run.run_id)] if is_held_by_another else actions, **others}


def _ready_work(caller: Caller, run: RunView) -> tuple[list[JsonObject], JsonObject]:
    count = len(caller.answered)
    most = _NAMED_AFTER_ONE_ANSWER if count == 1 else max(count - 1, MOST_STEPS_NAMED)
    if not (ready := offered(run, most + 1)):
        return [], {}
    wanted = (*caller.answered, caller.asked_for)
    first = next((work for work in run.ready if str(work) in wanted), ready[0])
    action = step_action(run, first)
    known = caller.long_tasks.of(run, first)
    was_just_refused = str(first) in caller.answered and known and not known.unread
    if not was_just_refused:
        task = _task(caller, run, first)
        given = caller.long_tasks.give(run, first, task, caller.pages)
        action |= (given.fields or task) | (given.next_page or {})
    if not (rest := [work for work in ready if work != first][:most]):
        return [action], {}
    others: JsonObject = {"also_ready": list(map(str, rest)), "ready_count": len(run.ready)}
    alike = (work for work in rest if count != 1 and repeats.is_like(run, work, first))
    if items := {str(work): run.item(work) for work in alike}:
        others["items"] = items
    return [action], others


def step_action(run: RunView, work: Work) -> JsonObject:
    return {
        "instruction": step_instruction(run, work),
        "human_readable": f"Do step '{work}'.",
        "orientation": f"{counted(len(run.ready), 'step')} ready.",
    }


def _task(caller: Caller, run: RunView, work: Work) -> JsonObject:
    """An element is given as its item alone, if one like it was just answered and that is less."""
    task = step_task(run, work) | about_tools(caller, run.plan.steps[work.step])
    if held := caller.step_tools and run.answered_call(work):
        task["held_call"] = held | {"next": _AFTER_A_HOLD[held["choice"] == "approve"]}
    if "prompt" in task:
        task["prompt"] = repeats.new_in_prompt(caller, run, work, task["prompt"])
    if "warnings" in task or not (earlier := repeats.answered_like(caller, run, work)):
        return task
    as_item = {"same_as": str(earlier), "item": run.item(work)}
    return min(as_item, task, key=lambda each: len(compact(each)))


def about_tools(caller: Caller, step: Step) -> JsonObject:
    if not step.tools:
        return {}
    note = (
        "Call these with call_tool. list_step_tools describes them."
        if caller.step_tools
        else "The step lists these tools, but this server does not give them to you. If no tool "
        "of your own does the same, call decline_step. Never invent what they would return."
    )
    if step.is_question(ASK_A_PERSON) and not caller.step_tools:
        note += f" In the place of {ASK_A_PERSON}, ask your own user."
    return {
        "tools": list(step.tools),
        "tools_provided": caller.step_tools is not None,
        "tools_note": note,
    }


def wait_action(run_id: str) -> JsonObject:
    return {
        "instruction": instruction("wait_for_run", {"run_id": run_id}),
        "human_readable": "Call wait_for_run.",
        "orientation": "The run has not ended, and has nothing for you to do yet.",
    }


def _gate_action(caller: Caller, run_id: str, gate: GateView) -> JsonObject:
    fixed, choices = {"run_id": run_id, "gate_id": gate.gate_id}, list(gate.settings.choices)
    action: JsonObject = {"orientation": f"Step '{gate.name}' is waiting for the user's decision."}
    if caller.answers_by == "tool":
        if forms := gate.settings.data_schemas:
            action["data_schemas"] = forms
        choice = f"<{'|'.join(choices)}>"
        return action | {
            "instruction": instruction("submit_human_response", fixed, choice=choice),
            "human_readable": "Ask the user, and send their choice. Never choose for them.",
        }
    again = (
        " If they ask to see the form, call present_question."
        if caller.answers_by == "form"
        else ""
    )
    return action | {
        "awaiting": fixed | {"step": gate.name, "choices": choices},
        "human_readable": "You cannot answer this gate, and must not run its command yourself. "
        f"Show the user its question. They answer with: {' or '.join(gate.commands)}{again} "
        "The run has not ended: wait_for_run returns once they have answered.",
    }
