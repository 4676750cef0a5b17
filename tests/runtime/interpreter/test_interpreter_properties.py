"""Random DAGs, failures and completion orders, through the pure interpreter."""

import random
from collections import Counter

import pytest

from realm_compiler.plan import Gate, Plan, Retry, Step
from realm_grammar.diagnostics import Diagnostic
from realm_runtime.audit.history import why_impossible
from realm_runtime.interpreter import commands as do
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.edit import Edit
from realm_runtime.interpreter.state import RunState
from realm_runtime.store import chain
from support.workflows import ACTOR

RULES = ["all_success"] * 5 + ["all_done", "all_failed", "none_failed", "one_failed", "one_success"]


def random_plan(rng, with_aborts):
    steps = []
    for number in range(rng.randint(1, 12)):
        earlier = [step.name for step in steps]
        needs = sorted(rng.sample(earlier, min(len(earlier), rng.randint(0, 3))), key=earlier.index)
        test = (f"{rng.choice(needs)}.n > {rng.randint(0, 3)}",) if needs else ()
        keys = {"execution": "auto", "handler": "h", "trigger_rule": rng.choice(RULES)}
        keys |= rng.choice(
            [{}, {}, {}, {"when": test}, {"gate": Gate()}, {"retry": Retry(max_attempts=2)}]
            + [{"preconditions": test}] * (rng.random() < 0.2)
        )
        if with_aborts and test and rng.random() < 0.2:
            keys = {"execution": "guard", "abort_unless": test}
        steps.append(Step(name=f"s{number}", description="", depends_on=needs, **keys))
    last = Step(
        name="last", description="", execution="finalizer", handler="h", on_outcome=["always"]
    )
    return Plan(id="p", name="p", version=1, step_list=(*steps, last))


def fate(seed, run, work, with_aborts):
    """What an attempt does depends on the work, and not on when it happens."""
    rng = random.Random(f"{seed} {work} {run.failed_attempts[work]}")
    report = work, run.claims[work].fence, ACTOR
    if rng.random() < 0.25:
        return do.Fail(*report, Diagnostic("BROKE", "It broke."), retryable=rng.random() < 0.7)
    if with_aborts and rng.random() < 0.05:
        return do.AbortRun(*report, "Stop.")
    return do.Finish(*report, {"n": rng.randint(0, 9)})


def play(plan, seed, order, with_aborts):
    start = ev.RunStarted(
        format_version=1,
        semantics_version=1,
        run_id="r",
        workflow_id="p",
        plan_digest=plan.digest,
        params={},
        origin={},
        actor=ACTOR,
    )
    run = RunState(plan, ev.Entry(0, 0, 0, start))
    edit = Edit(run, 1, 0, live_fences=set)
    edit.follow_consequences()
    while moves := [
        *(do.Take(work, ACTOR) for work in run.ready),
        *(fate(seed, run, work, with_aborts) for work in run.claims),
        *(do.Respond(gate.opened.gate_id, "approve", ACTOR) for gate in run.open_gates.values()),
    ]:
        edit.do(order.choice(moves))
    return run


def outcome(run):
    return run.phase, {work: (end.status, end.output) for work, end in run.settled.items()}


def refolded(run):
    texts = [chain.encode(entry, "") for entry in run.entries]
    first, *rest = (chain.decode(text, seq, "") for seq, text in enumerate(texts))
    again = RunState(run.plan, first)
    for entry in rest:
        assert why_impossible(again, entry) is None
        again.apply(entry)
    return again


@pytest.mark.parametrize("with_aborts", [False, True])
def test_every_order_is_legal_and_gives_one_outcome(with_aborts):
    phases = Counter()
    for seed in range(300):
        plan = random_plan(random.Random(seed), with_aborts)
        runs = [play(plan, seed, random.Random(order), with_aborts) for order in range(4)]
        for run in runs:
            settled = Counter()
            for event in (entry.event for entry in run.entries):
                if isinstance(event, ev.StepClaimed):
                    assert settled.keys() >= set(plan.steps[event.step].depends_on), seed
                    assert event.step not in settled, seed
                if isinstance(
                    event, ev.StepCompleted | ev.StepFailed | ev.StepSkipped | ev.GateAnswered
                ):
                    settled[event.step] += 1
            assert set(settled.values()) <= {1}, seed
            assert (
                settled.keys() == plan.steps.keys() if run.ending else run.blocked or run.claims
            ), seed
            assert vars(refolded(run)) == vars(run), seed
            assert with_aborts or outcome(run) == outcome(runs[0]), seed
        phases[runs[0].phase] += 1
    assert phases.keys() == {"completed", "failed", "running", *["aborted"] * with_aborts}
