"""What a reply tells this caller to do next."""

from realm.mcp import brief
from realm.mcp.tool import Caller
from realm.records.next_actions import advance_actions, offered, step_action
from realm_compiler.plan import Step
from realm_grammar.values import JsonObject
from realm_runtime.views import RunView, Work

_AFTER_A_HOLD = {
    True: "It is not made until you send it to call_tool again, unchanged.",
    False: "It was not made. Do without it, or call decline_step.",
}


def actions_for(
    caller: Caller, run: RunView, gates: list[JsonObject], *, knows_its_answers: bool = True
) -> JsonObject:
    """`next_actions`, and the fields that tell what it leaves out."""

    def in_full(work: Work) -> JsonObject:
        action = step_action(run, work) | about_tools(caller, run.plan.steps[work.step])
        if held := caller.step_tools and run.answered_call(work):
            action["held_call"] = held | {"next": _AFTER_A_HOLD[held["choice"] == "approve"]}
        return action

    if caller.is_brief:
        gates = gates[:1]
        steps, rest = brief.ready_work(caller, run, in_full, knows_its_answers)
    else:
        steps, rest = list(map(in_full, offered(run))), {}
    if (count := len(run.gate_ids)) > len(run.first_gates):
        rest["pending_gate_count"] = count
    asking = (_gate_action(caller, run.run_id, gate) for gate in gates)
    actions = [*asking, *steps, *advance_actions(run)]
    is_held_by_another = not (actions or run.ending or run.stops)
    return {"next_actions": [_wait_action(run)] if is_held_by_another else actions, **rest}


def about_tools(caller: Caller, step: Step) -> JsonObject:
    if not step.tools:
        return {}
    note = (
        "Call these with call_tool. list_step_tools describes them."
        if caller.step_tools
        else "The step lists these tools, but this server does not give them to you. If no tool "
        "of your own does the same, call decline_step. Never invent what they would return."
    )
    return {
        "tools": list(step.tools),
        "tools_provided": caller.step_tools is not None,
        "tools_note": note,
    }


def _wait_action(run: RunView) -> JsonObject:
    arguments = {"run_id": run.run_id}
    return {
        "instruction": {"tool": "wait_for_run", "params": arguments, "call_with": arguments},
        "human_readable": "Call wait_for_run.",
        "orientation": "The run has not ended, and has nothing for you to do yet.",
    }


def _gate_action(caller: Caller, run_id: str, gate: JsonObject) -> JsonObject:
    fixed = {"run_id": run_id, "gate_id": gate["gate_id"]}
    action: JsonObject = {
        "orientation": f"Step '{gate['step_name']}' is waiting for the user's decision."
    }
    if caller.answers_by == "tool":
        whole = fixed | {"choice": f"<{'|'.join(gate['choices'])}>"}
        if forms := gate.get("data_schemas"):
            action["data_schemas"] = forms
        return action | {
            "instruction": {"tool": "submit_human_response", "params": fixed, "call_with": whole},
            "human_readable": "Ask the user, and send their choice. Never choose for them.",
        }
    again = " If they ask to see the form, call present_question." * (caller.answers_by == "form")
    return action | {
        "awaiting": fixed | {"step": gate["step_name"], "choices": gate["choices"]},
        "human_readable": "You cannot answer this gate, and must not run its command yourself. "
        f"Show the user its question. They answer with: {' or '.join(gate['commands'])}{again} "
        "The run has not ended: wait_for_run returns once they have answered.",
    }
