"""All that a run's page shows."""

from dataclasses import dataclass, field

from realm import Realm, RealmError
from realm_compiler.plan import Plan
from realm_grammar.values import JsonObject
from realm_runtime import clock

_MOST_BARS = 300


@dataclass(slots=True)
class StepView:
    name: str
    description: str
    state: str
    attempts: list[JsonObject] = field(default_factory=list)
    why: str | None = None
    """Why it was skipped, or is blocked."""
    prompt: str | None = None
    """Where no model's conversation recorded it."""


@dataclass(frozen=True, slots=True)
class Bar:
    label: str
    state: str
    start: float
    width: float
    """Both in hundredths of the run's length."""
    milliseconds: int
    is_open: bool


def run_view(store: Realm, run_id: str) -> JsonObject:
    record, plan = store.inspect(run_id), store.plan_of(run_id)
    try:
        store.verify(run_id)
        fault = None
    except RealmError as error:
        fault = error.diagnostic.message
    states, bars = _states(record, plan), _bars(record)
    return {
        "record": record,
        "plan": plan,
        "states": states,
        "steps": _steps(record, plan, states, store.prompts_of(run_id)),
        "bars": bars[:_MOST_BARS],
        "bars_left_out": max(0, len(bars) - _MOST_BARS),
        "fault": fault,
    }


def _states(record: JsonObject, plan: Plan) -> dict[str, str]:
    calls = (action["instruction"]["params"] for action in record["next_actions"])
    ready = [call["command"] for call in calls if "command" in call] + record.get(
        "engine_runnable", []
    )
    by_state = {
        "ready": [name.partition("[")[0] for name in ready] + ready,
        "running": [
            n for name in record["in_progress_steps"] for n in (name, name.partition("[")[0])
        ],
        "blocked": record.get("blocked_steps", ()),
        "waiting": [gate["step_name"] for gate in record["pending_gates"]],
        "skipped": record.get("skip_details", ()),
        "failed": record["failed_steps"] + record.get("failed_elements", []),
        "completed": record["completed_steps"],
    }
    untouched = "unreached" if record["terminal_state"] else "pending"
    states = {
        name: "join" if step.is_scaffolding else untouched for name, step in plan.steps.items()
    }
    return states | {name: state for state, names in by_state.items() for name in names}


def _steps(
    record: JsonObject, plan: Plan, states: dict[str, str], prompts: dict[str, str]
) -> list[StepView]:
    attempts: dict[str, list[JsonObject]] = {}
    for attempt in (*record["evidence"], *record["unfinished"]):
        attempts.setdefault(attempt["step_id"], []).append(attempt)
    reasons = {name: why["reason"] for name, why in record.get("skip_details", {}).items()}
    reasons |= record.get("blocked_steps", {})
    views = []
    for name in dict.fromkeys([*states, *attempts]):
        step = plan.steps.get(name) or plan.steps[name.partition("[")[0]]
        if not step.is_scaffolding:
            own = attempts.get(name, [])
            prompt = (
                None
                if any("provider" in each or "prompt" in each for each in own)
                else prompts.get(name)
            )
            # Only elements are missing from `states`, and only those that completed.
            state = states.get(name, "completed" if own and "status" in own[-1] else "ready")
            views.append(StepView(name, step.description, state, own, reasons.get(name), prompt))
    position = {name: place for place, name in enumerate(plan.steps)}
    return sorted(views, key=lambda view: _order(view.name, position))


def _order(name: str, position: dict[str, int]) -> tuple[int, int]:
    step, _, element = name.partition("[")
    return (position[name], -1) if name in position else (position[step], int(element[:-1]))


def _bars(record: JsonObject) -> list[Bar]:
    began, ended = (clock.from_text(record[key]) for key in ("created_at", "updated_at"))
    kinds = {"success": "completed", "error": "failed", "skipped": "skipped"}
    spans = [
        (
            clock.from_text(attempt["started_at"]),
            clock.from_text(attempt["completed_at"]),
            attempt["step_id"],
            "waiting" if "gate_id" in attempt else kinds[attempt["status"]],
        )
        for attempt in record["evidence"]
    ]
    going_on = [
        (claim["since"], claim["step"], "running") for claim in record.get("step_claims", ())
    ]
    going_on += (
        (gate["opened_at"], gate["step_name"], "waiting") for gate in record["pending_gates"]
    )
    # A gate may have been open for days, and would squeeze all else out of sight.
    edge = (
        max(ended, clock.now())
        if record.get("step_claims")
        else ended + (ended - began) // 8 * bool(going_on)
    )
    closed = len(spans)
    spans += ((clock.from_text(since), edge, name, state) for since, name, state in going_on)
    length = max(1, edge - began)
    return [
        Bar(
            name,
            state,
            100 * (start - began) / length,
            100 * (end - start) / length,
            end - start,
            place >= closed,
        )
        for place, (start, end, name, state) in sorted(enumerate(spans), key=lambda s: s[1][0])
    ]
