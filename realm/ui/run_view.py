"""All that a run's page shows."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from realm import Realm, RealmError
from realm.ui.timeline import bars_of
from realm_compiler.plan import Plan
from realm_grammar.values import JsonObject
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.work import work_named

_MOST_BARS = 300


@dataclass(frozen=True, slots=True)
class StepView:
    """A step, or one element of a step with `for_each`."""

    name: str
    is_element: bool
    state: str
    remark: str
    """Why it was skipped or is blocked, or else what it is for."""
    attempts: list[JsonObject]
    prompt: str | None
    """Where no model's conversation recorded it."""
    elements: Counter[str]
    """How many of its elements are in each state."""


def run_view(store: Realm, run_id: str) -> JsonObject:
    record, plan = store.inspect(run_id), store.plan_of(run_id)
    prompts = store.prompts_of(run_id)
    states, bars = _states(record, plan, prompts), bars_of(record)
    return {
        "record": record,
        "plan": plan,
        "states": states,
        "steps": _steps(record, plan, states, prompts),
        "bars": bars[:_MOST_BARS],
        "bars_left_out": max(0, len(bars) - _MOST_BARS),
        "fault": _fault(store, run_id),
    }


def _fault(store: Realm, run_id: str) -> str | None:
    try:
        store.verify(run_id)
    except RealmError as error:
        return error.diagnostic.message
    return None


def _states(record: JsonObject, plan: Plan, prompted: Iterable[str]) -> dict[str, str]:
    """Of every step, and of every element that the record names."""

    def with_their_steps(names: Iterable[str]) -> list[str]:
        return [each for name in names for each in (name, work_named(plan, name).step)]

    calls = (action["instruction"]["params"] for action in record["next_actions"])
    offered = [call["command"] for call in calls if "command" in call]
    succeeded = (each["step_id"] for each in record["evidence"] if each["status"] == "success")
    touched = (each["step_id"] for each in (*record["evidence"], *record["unfinished"]))
    ended = record["terminal_state"]
    # A later line overrules an earlier one.
    by_state = [
        ("unreached" if ended else "pending", [*plan.steps, *touched]),
        ("ready", [name for name in prompted if name not in plan.steps]),
        ("completed", [name for name in succeeded if name not in plan.steps]),
        ("ready", with_their_steps([*offered, *record.get("engine_runnable", ())])),
        ("running", with_their_steps(record["in_progress_steps"])),
        (
            "interrupted",
            with_their_steps(claim["step"] for claim in record.get("stuck_claims", ())),
        ),
        ("blocked", record.get("blocked_steps", ())),
        ("waiting", [gate["step_name"] for gate in record["pending_gates"]]),
        ("skipped", record.get("skip_details", ())),
        ("failed", [*record["failed_steps"], *record.get("failed_elements", ())]),
        ("completed", record["completed_steps"]),
        ("join", [step.name for step in plan.step_list if step.is_scaffolding]),
    ]
    return {name: state for state, names in by_state for name in names}


def _steps(
    record: JsonObject, plan: Plan, states: dict[str, str], prompts: dict[str, str]
) -> list[StepView]:
    """In the plan's order, each step followed by its elements."""
    attempts: dict[str, list[JsonObject]] = {name: [] for name in states}
    for attempt in (*record["evidence"], *record["unfinished"]):
        attempts[attempt["step_id"]].append(attempt)
    reasons = {name: why["reason"] for name, why in record.get("skip_details", {}).items()}
    reasons |= record.get("blocked_steps", {})
    elements: dict[str, list[Work]] = {name: [] for name in plan.steps}
    for work in (work_named(plan, name) for name in states if name not in plan.steps):
        elements[work.step].append(work)

    def view(work: Work) -> StepView:
        name, is_element = str(work), work.element is not None
        is_recorded = any("provider" in each or "prompt" in each for each in attempts[name])
        return StepView(
            name,
            is_element,
            states[name],
            remark=reasons.get(name) or ("" if is_element else plan.steps[name].description),
            attempts=attempts[name],
            prompt=None if is_recorded else prompts.get(name),
            elements=Counter(states[str(each)] for each in elements.get(name, ())),
        )

    return [
        view(work)
        for step in plan.step_list
        if not step.is_scaffolding
        for work in (Work(step.name), *sorted(elements[step.name]))
    ]
