"""Random plans, failures, operators and completion orders, through the pure interpreter."""

import random
from collections import Counter
from contextlib import suppress

import pytest

from realm.workflows import InvalidWorkflow
from realm_grammar.diagnostics import Diagnostic
from realm_runtime.interpreter import commands as do
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.edit import Edit
from realm_runtime.interpreter.state import RunState
from realm_runtime.store import chain
from realm_runtime.verify.history import why_impossible
from support.workflows import ACTOR, auto, compiled

RULES = ["all_success"] * 5 + ["all_done", "all_failed", "none_failed", "one_failed", "one_success"]
PARAMS = {"list": [{"n": n} for n in (3, 0, 7, 5)]}
CHOICES = ["approve", "approve", "reject"]
MOST_MOVES = 2000
DAY_MS = 86_400_000


def random_step(rng, needs, with_aborts):
    test = f"{rng.choice(needs)}.n > {rng.randint(2, 7)}" if needs else None
    if with_aborts and test and rng.random() < 0.15:
        guard = {"execution": "guard", "abort_unless": [test]}
        return {"description": "Check.", "depends_on": needs, **guard}
    expiry = {"on_expiry": "settle_default", "default_choice": rng.choice(CHOICES)}
    if with_aborts and rng.random() < 0.3:
        expiry = {"on_expiry": "abort"}
    each = {"for_each": "run.params.list", "on_item_failure": rng.choice(["fail", "continue"])}
    kinds = [{}, {}, each, each | {"where": f"item.n > {rng.choice([2, 4, 9])}"}]
    kinds += [{"gate": {"timeout_seconds": 60, "after": True, **expiry}}]
    kinds += [{"confirm": {"timeout_seconds": 60, **expiry}} | rng.choice([{}, each])]
    kinds += [{"retry": {"max_attempts": 2, "backoff": "fixed", "base_delay_ms": 1}}]
    if test:
        kinds += [{"when": test}] * 3 + [{"preconditions": [test]}] * 2
    keys = rng.choice(kinds) | ({"trigger_rule": rng.choice(RULES)} if needs else {})
    if keys.get("trigger_rule") in ("all_done", "one_failed") and rng.random() < 0.5:
        keys["recovers"] = True
    return auto(*needs, handler="h", idempotent=rng.random() < 0.4, **keys)


def random_steps(rng, count, with_aborts, prefix="s"):
    steps = {}
    for number in range(count):
        needs = sorted(rng.sample(list(steps), min(len(steps), rng.randint(0, 3))))
        if prefix == "s" and rng.random() < 0.2:
            inner = random_steps(rng, rng.randint(1, 2), with_aborts, "i")
            inner["end"] = auto(handler="h")
            repeat = {"max": rng.choice([2, 3]), "until": "end.n > 6"}
            steps[f"s{number}"] = {"repeat": repeat, "depends_on": needs, "steps": inner}
            continue
        step = steps[f"{prefix}{number}"] = random_step(rng, needs, with_aborts)
        # A condition reads `n`, which only a plain call puts out.
        if any(steps[n].get("execution") != "auto" or "for_each" in steps[n] for n in needs):
            step.pop("when", None), step.pop("preconditions", None)
            if step["execution"] == "guard":
                step["abort_unless"] = ["run.params.list != null"]
    return steps


def random_plan(folder, rng, with_aborts):
    last = {"description": "End.", "execution": "finalizer", "handler": "h", "on_outcome": "always"}
    for _ in range(20):
        steps = random_steps(rng, rng.randint(1, 8), with_aborts)
        with suppress(InvalidWorkflow):  # The compiler refuses a step that can never run.
            return compiled(folder, steps | {"last": last}).plan
    pytest.fail("No plan compiles.")


class Play:
    """What an attempt does depends on the work alone. `order` decides all else."""

    def __init__(self, plan, seed, order, with_aborts, with_operators):
        start = ev.RunStarted(
            format_version=1,
            semantics_version=ev.SEMANTICS_VERSION,
            run_id="r",
            workflow_id=plan.id,
            plan_digest=plan.digest,
            params=PARAMS,
            origin={},
            actor=ACTOR,
        )
        self.run = RunState(plan, ev.Entry(0, 0, 0, start))
        self.seed, self.order, self.with_aborts = seed, order, with_aborts
        self.live, self.now, self.resumes = set(), 0, 0
        self.operations_left = 3 * with_operators
        self.edit().follow_consequences()
        for _ in range(MOST_MOVES):
            if not (moves := [*self.work(), *self.mishaps(), *self.operations()]):
                return
            move = order.choice(moves)
            if isinstance(move, do.Abandon | do.Resume):
                self.operations_left -= 1
                self.resumes += isinstance(move, do.Resume)
            move() if callable(move) else self.edit().do(move)
            self.live &= {claim.fence for claim in self.run.claims.values()}
        pytest.fail(f"Seed {seed} does not come to rest.")

    def edit(self):
        return Edit(self.run, 1, self.now, lambda: self.live)

    def work(self):
        run = self.run
        yield from (do.Take(work, ACTOR) for work in run.ready)
        for gate in run.open_gates.values():
            yield do.Respond(gate.opened.gate_id, gate.settings.default_choice or "approve", ACTOR)
        for work, claim in run.claims.items():
            yield self.fate(work) if claim.fence in self.live else do.Reclaim(work, ACTOR)

    def fate(self, work):
        rng = random.Random(f"{self.seed} {work} {self.run.failed_attempts[work]} {self.resumes}")
        report = work, self.run.claims[work].fence, ACTOR
        if rng.random() < 0.2:
            keys = {"retryable": rng.random() < 0.7, "may_have_acted": rng.random() < 0.3}
            return do.Fail(*report, Diagnostic("BROKE", "It broke."), **keys)
        if self.with_aborts and rng.random() < 0.03:
            return do.AbortRun(*report, "Stop.")
        return do.Finish(*report, {"n": rng.randint(0, 9)})

    def mishaps(self):
        if self.live and self.order.random() < 0.3:
            yield self.lose_a_driver
        if self.run.open_gates:
            yield self.let_a_day_pass

    def lose_a_driver(self):
        self.live.remove(self.order.choice(sorted(self.live)))
        self.edit().catch_up_with_time()

    def let_a_day_pass(self):
        self.now += DAY_MS
        self.edit().catch_up_with_time()
        assert all(gate.opened_at == self.now for gate in self.run.open_gates.values())

    def operations(self):
        run = self.run
        if self.operations_left <= 0:
            return
        if not (run.ending or run.open_gates) and self.order.random() < 0.3:
            yield do.Abandon("Enough.", ACTOR)
        if run.phase == "failed" and not run.claims and (culprit := run.culprit()):
            yield do.Resume(culprit, ACTOR)
        if run.phase == "abandoned":
            yield do.Resume(next(s for s in run.plan.steps if not run.status(s)), ACTOR)


def outcome(run):
    """Which elements had begun when another failed their step does depend on the order."""
    steps = {w.step: (e.status, e.output) for w, e in run.settled.items() if w.element is None}
    return run.phase, steps


def refolded(run):
    texts = [chain.encode(entry, "") for entry in run.entries]
    first, *rest = (chain.decode(text, seq, "") for seq, text in enumerate(texts))
    again = RunState(run.plan, first)
    for entry in rest:
        assert why_impossible(again, entry) is None, entry
        again.apply(entry)
    return again


def check_history(run):
    """From the events alone: what may be claimed, and that nothing settles twice."""
    ends, called, confirmed = {}, set(), set()
    for event in (entry.event for entry in run.entries):
        match event:
            case ev.StepClaimed(work=work):
                step = run.plan.steps[work.step]
                assert ends.keys() >= set(step.depends_on), event
                assert str(work) not in ends, event
                assert step.idempotent or str(work) not in called, event
                assert work in confirmed or not step.asks_first, event
                called.add(str(work))
            case ev.ClaimReleased(cause="reclaimed") | ev.AttemptFailed():
                called.discard(str(event.work))
            case ev.GateAnswered(choice="approve") if run.plan.steps[event.step].asks_first:
                confirmed.add(event.work)
            case ev.StepCompleted() | ev.StepFailed() | ev.StepSkipped() | ev.GateAnswered():
                assert str(event.work) not in ends, event
                ends[str(event.work)] = event
            case ev.RunResumed():
                for name in event.reopened:
                    end = ends.pop(name)
                    assert isinstance(end, ev.StepFailed | ev.StepSkipped), event
                    if isinstance(end, ev.StepFailed):
                        called.discard(name)
    if run.phase in ("completed", "failed", "aborted"):
        assert ends.keys() >= run.plan.steps.keys()
    else:
        assert run.blocked or run.phase == "abandoned"


def kinds_in(run):
    yield run.phase
    for event in (entry.event for entry in run.entries):
        match event:
            case ev.StepExpanded(indexes=kept):
                yield {0: "none kept", len(PARAMS["list"]): "all kept"}.get(len(kept), "some kept")
            case ev.StepCompleted(output={"failures": [_, *_]}):
                yield "element survived"
            case ev.StepCompleted(output={"rounds": 2 | 3, "converged": True}):
                yield "converged"
            case ev.StepFailed(error={"code": "REPEAT_NOT_CONVERGED"}):
                yield "not converged"
            case ev.StepSkipped(kind=kind) | ev.ClaimReleased(cause=kind):
                yield kind
            case ev.GateAnswered(actor=actor):
                yield "gate answered" if actor else "gate defaulted"
            case ev.RunResumed():
                yield "resumed in doubt" if event.in_doubt else "resumed"
                yield from ("element resumed" for name in event.reopened if "[" in name)
                yield from ("round resumed" for name in event.reopened if "." in name)


ALWAYS = {"completed", "failed", "running", "when_false", "lapsed", "reclaimed"}
ALWAYS |= {"none kept", "some kept", "all kept", "element survived", "element_failed"}
ALWAYS |= {"converged", "not converged", "round_not_needed", "gate answered", "gate defaulted"}
ALWAYS |= {"aborted", "refused"}
ABORTS = {"aborted", "gate_expired", "guard_abort", "handler_abort", "cancelled_by_abort"}
OPERATIONS = {"cancelled", "resumed", "resumed in doubt", "element resumed", "round resumed"}


@pytest.mark.parametrize(
    ("with_aborts", "with_operators"), [(False, False), (True, False), (True, True)]
)
def test_every_order_is_legal_and_gives_one_outcome(tmp_path, with_aborts, with_operators):
    reached = Counter()
    for seed in range(150):
        plan = random_plan(tmp_path, random.Random(seed), with_aborts)
        orders = (random.Random(f"{seed} {order}") for order in range(3))
        runs = [Play(plan, seed, order, with_aborts, with_operators).run for order in orders]
        for run in runs:
            check_history(run)
            assert vars(refolded(run)) == vars(run), seed
            assert with_aborts or outcome(run) == outcome(runs[0]), seed
            reached.update(kinds_in(run))
    wanted = ALWAYS.union(*[ABORTS] * with_aborts, *[OPERATIONS] * with_operators)
    assert wanted - reached.keys() == set()
