"""Every history that Realm can write verifies, and one with redone hashes must be possible."""

import json
import random
from contextlib import suppress
from copy import deepcopy

import pytest

import realm
from realm_compiler.program.plan import digest_of
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import compact
from realm_runtime.interpreter import commands as do
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.edit import Edit
from realm_runtime.interpreter.state import RunState
from realm_runtime.redaction import Redactor
from realm_runtime.store import chain
from realm_runtime.validation import judge_answer
from realm_runtime.verify.bundle import verify
from support.workflows import ACTOR, COUNT, agent, auto, compiled

ERROR = Diagnostic("BROKE", "It broke.")


def gated(*depends_on, **gate):
    return auto(*depends_on, trust="human_confirmed", gate={"timeout_seconds": 60, **gate})


def counting(*depends_on, patience=None, **keys):
    exhaustion = {"threshold": 2, **(patience or {})}
    return agent(*depends_on, input_schema=COUNT, validation_exhaustion=exhaustion, **keys)


def finalizer(outcome):
    return {"description": "End.", "execution": "finalizer", "handler": "h", "on_outcome": outcome}


STEPS = {
    "act": auto(handler="h", retry={"max_attempts": 2}),
    "each": counting(for_each="run.params.items"),
    "lenient": counting(
        patience={"mode": "default", "default_output": {"count": 0}}, output_schema=COUNT
    ),
    "check": {
        "description": "Check.",
        "execution": "guard",
        "depends_on": ["act"],
        "abort_unless": "act.count > 0",
    },
    "soft": gated(
        "lenient",
        message="Pay {{ run.params.sum }}?",
        on_expiry="settle_default",
        default_choice="reject",
    ),
    "hard": gated("act", on_expiry="abort"),
    "polish": {
        "description": "Polish.",
        "depends_on": ["lenient"],
        "repeat": {"max": 2, "until": "write.count > 1"},
        "steps": {"write": counting()},
    },
    "sweep": auto("each", "polish", for_each="run.params.items", handler="h", idempotent=True),
    "alarm": finalizer(["fail", "abort"]),
    "tidy": finalizer(["always"]),
}


def moves(run, rng):
    """Commands with their weights, of which the interpreter refuses many."""
    value = rng.choice([{"count": 2}, {"count": 1}, {"count": 1}, {"count": 0}, {}])
    for work in [*run.ready, *run.claims]:
        fence = run.claims[work].fence if work in run.claims else None
        step = run.plan.steps[work.step]
        yield do.Take(work, ACTOR), 5
        if step.execution == "agent":
            answer = rng.choice([value, value, {}])
            yield do.Answer(work, judge_answer(step, answer, Redactor({})), ACTOR, fence), 6
            yield do.Trace(work, [{"event": "thought"}]), 0.3
        elif fence:
            output = value if step.acts else run.settled[ev.Work(step.depends_on[0])].output
            yield do.Finish(work, fence, ACTOR, output), 10
        if fence and step.acts:
            yield do.Fail(work, fence, ACTOR, ERROR, retryable=rng.random() < 0.5), 2
            yield do.AbortRun(work, fence, ACTOR, "Stop."), 0.3
        if fence:
            yield do.Lapse(work), 1
            yield do.Reclaim(work, ACTOR), 1
            yield ev.ClaimReleased(**ev.key_of(work, fence), cause="stopped"), 1
    for gate in run.open_gates.values():
        yield do.Respond(gate.opened.gate_id, "approve", ACTOR, rng.choice([None, "Fine."])), 3
    for name in run.finalizers:
        yield do.Void(name, ACTOR), 1
    for name in run.plan.steps if run.ending else ():
        yield do.Resume(name, ACTOR), 1
    yield do.Abandon("Enough.", ACTOR), 0.3


def played(plan, seed, rules):
    rng, at = random.Random(seed), 0
    start = ev.RunStarted(
        format_version=1,
        semantics_version=rules,
        run_id="r",
        workflow_id=plan.id,
        plan_digest=plan.digest,
        params={"items": [1, 2], "sum": 5},
        origin={},
        actor=ACTOR,
    )
    run = RunState(plan, ev.Entry(0, 0, at, start))
    Edit(run, 0, at, set).follow_consequences()
    for _ in range(70):
        at += rng.choice([1] * 12 + [61_000])
        edit = Edit(run, run.last.version + 1, at, lambda: {c.fence for c in run.claims.values()})
        edit.catch_up_with_time()
        with suppress(realm.RealmError):
            edit.do(rng.choices(*zip(*moves(run, rng), strict=True))[0])
    events = [json.loads(chain.encode(entry, "")) for entry in run.entries]
    told = {"run_id": "r", "workflow_id": plan.id, "run_phase": run.phase}
    fields = {"plan": plan.to_json(), "plan_digest": digest_of(plan.to_json()), "events": events}
    return rehashed({"format_version": 1, **told, **fields})


def rehashed(bundle):
    last = ""
    for seq, event in enumerate(bundle["events"]):
        event |= {"seq": seq, "prev": last}
        last = chain.hash_of(compact(event))
    return bundle | {"head": {"seq": seq, "hash": last}}


@pytest.fixture(scope="module", params=[2, ev.SEMANTICS_VERSION])
def histories(tmp_path_factory, request):
    """To claim earlier rules excuses only what those would have decided in another way."""
    plan = compiled(tmp_path_factory.mktemp("forgeries"), STEPS).plan
    return [played(plan, seed, request.param) for seed in range(150)]


def test_every_honest_history_verifies(histories):
    for bundle in histories:
        verify(bundle)
    events = [event for bundle in histories for event in bundle["events"]]
    assert {event.get(key) for event in events for key in ("type", "kind", "cause", "arm")} >= {
        *("run_resumed", "attempt_failed", "trace_appended", "round_not_needed", "element_failed"),
        *("gate_expired", "handler_abort", "guard_abort", "guard_resolution_error", "complete"),
        *("lapsed", "reclaimed", "cancelled", "finalizer_voided", "gate_cancelled_by_abort"),
    }


def assert_caught(bundles, wanted, changes):
    """Changes the first event that has the wanted fields. The verifier must name that event."""
    bundle, seq = next(
        (deepcopy(bundle), event["seq"])
        for bundle in bundles
        for event in bundle["events"]
        if all(event.get(key) == value for key, value in wanted.items())
    )
    changed = bundle["events"][seq] | changes
    bundle["events"][seq] = {key: value for key, value in changed.items() if value is not ...}
    with pytest.raises(realm.RealmError, match="is impossible") as raised:
        verify(rehashed(bundle))
    assert raised.value.diagnostic.details["event"] == seq


FAILED = {"type": "step_failed", "error": ERROR.to_json(), "cause": ...}


@pytest.mark.parametrize(
    ("wanted", "changes"),
    [
        ({"type": "gate_opened", "step": "soft"}, {"message": "Pay 5000?"}),
        ({"type": "gate_opened"}, {"expires_at": 1}),
        ({"type": "gate_opened"}, {"expires_at": ...}),
        ({"type": "gate_opened"}, {"gate_id": "another"}),
        ({"type": "gate_answered", "actor": None}, {"note": "I agree."}),
        ({"type": "gate_answered", "actor": None}, {"actor": ACTOR}),
        ({"type": "gate_answered", "actor": ACTOR}, {"actor": ...}),
        ({"type": "gate_answered", "actor": ACTOR}, {"actor": "someone"}),
        ({"type": "gate_answered", "actor": ACTOR}, {"index": 0}),
        ({"step": "act", "cause": "reclaimed"}, {"cause": "lapsed", "actor": ...}),
        ({"cause": "reclaimed"}, {"actor": ...}),
        ({"cause": "lapsed"}, {"cause": "bored"}),
        ({"type": "run_resumed"}, {"reopened": ["nothing"]}),
        ({"phase": "abandoned"}, {"actor": ...}),
        ({"kind": "finalizer_voided"}, {"aborts": True}),
        ({"type": "step_completed", "step": "check"}, {"actor": ACTOR}),
        ({"type": "step_completed", "step": "polish"}, {"defaulted": True}),
        ({"defaulted": True}, {"defaulted": ..., "output": {"count": 7}}),
        ({"defaulted": True}, {"output": {"count": False}}),
        ({"cause": "stopped", "step": "lenient"}, FAILED),
        ({"type": "step_completed", "step": "each", "index": 0}, {"index": False}),
    ],
)
def test_a_forged_decision_is_named(histories, wanted, changes):
    assert_caught(histories, wanted, changes)


@pytest.fixture(scope="module")
def with_tools(new_case, tmp_path_factory):
    case = new_case(tmp_path_factory.mktemp("forgeries"))
    case.finish()
    run_id = case.start()
    with case.open() as store:
        return store.export(run_id)


@pytest.mark.parametrize(
    ("wanted", "changes"),
    [
        ({"type": "tool_called", "step": "post"}, {"tool": "work:other"}),
        ({"type": "tool_called", "step": "survey"}, {"call_id": "unasked"}),
        ({"type": "tool_returned", "step": "survey"}, {"call_id": "unasked", "result": ...}),
        ({"type": "model_replied"}, {"usage": "none"}),
        ({"type": "model_replied"}, {"fence": ...}),
    ],
)
def test_a_forged_note_is_named(with_tools, wanted, changes):
    assert_caught([with_tools], wanted, changes)


@pytest.mark.parametrize("kind", ["prompted", "model_replied", "tool_called", "tool_returned"])
def test_a_dropped_note_is_missed(with_tools, kind):
    bundle = deepcopy(with_tools)
    bundle["events"].remove(next(event for event in bundle["events"] if event["type"] == kind))
    for event in bundle["events"]:
        event["version"] = 0
    with pytest.raises(realm.RealmError, match=r"never prompted|waiting for|gave no result"):
        verify(rehashed(bundle))


def test_a_key_that_nothing_covers_is_refused(with_tools):
    with pytest.raises(realm.RealmError, match="approved_by"):
        verify(with_tools | {"approved_by": "the board"})
