"""A run at one moment. Making the view costs the same however long the run is."""

import threading
from collections.abc import Callable, Collection, Sequence
from copy import copy
from functools import cached_property
from typing import TypeVar

from realm_grammar.diagnostics import Diagnostic
from realm_grammar.limits import MAX_GATES_SHOWN
from realm_grammar.values import Json, JsonObject
from realm_runtime.codes import Code
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.events import Entry, Work
from realm_runtime.interpreter.maps import outputs_of
from realm_runtime.interpreter.progress import Gate
from realm_runtime.interpreter.prompts import Prompt, about_the_task, outside_prompt_for
from realm_runtime.interpreter.scope import element_of
from realm_runtime.interpreter.state import RunState
from realm_runtime.redaction import Redactor
from realm_runtime.system import clock
from realm_runtime.views import attempts, health, steps
from realm_runtime.views.attached import Attached, attached_before, attached_in
from realm_runtime.views.cost import Spending
from realm_runtime.views.effects import Effect, approved_and_not_made, effect_of
from realm_runtime.views.formats import declared_formats
from realm_runtime.views.gates import GateView, gate_view, successor
from realm_runtime.views.hints import why_blocked
from realm_runtime.views.history import Happening, happenings
from realm_runtime.views.holds import holds
from realm_runtime.views.lists import ListView, long_list_around
from realm_runtime.views.moves import NextMove, next_moves
from realm_runtime.views.prompts import as_answered
from realm_runtime.views.status_flags import QUEUED_MS, StatusFlags, status_flags_of
from realm_runtime.views.waits import WaitView, waits

Fact = TypeVar("Fact")

_LOCK_SECONDS = 0.05
_NO_SECRETS = Redactor({})


class RunView:
    """Each part is worked out when it is first asked for, as it was when the view was made.

    Its JSON values are the run's own, so whoever hands them to other code copies them.
    """

    def __init__(
        self,
        run: RunState,
        lock: "threading.RLock",
        live_fences: Collection[int],
        redactor: Redactor,
        written: Sequence[Entry] = (),
        reasons: Sequence[Diagnostic] = (),
        will_wake: Callable[[], bool] = bool,
    ) -> None:
        """`written` is what the call that returns the view stored, and `reasons` why it stopped."""
        self._run, self._lock, self._live, self.will_wake = run, lock, live_fences, will_wake
        self.plan, self.start, self.run_id = run.plan, run.start, run.run_id
        self.phase, self.ending, self.halt = run.phase, run.ending, run.halt
        self.revised, self.inherited, self.dismissal = run.revised, run.inherited, run.dismissal
        self.created_at, self.updated_at = run.entries[0].at, run.last.at
        self.version, self.last_drive = run.last.version, run.last_drive
        self.warnings = tuple(run.warnings.values())
        self.wake_at, self.awaits_events = run.wake_at, bool(run.awaited)
        self.has_unwanted_batches = bool(run.unwanted_batches)
        self.redactor, self.written, self.reasons = redactor, tuple(written), tuple(reasons)
        self._count, self._now = len(run.entries), clock.now()
        self._own: RunState | None = None

    def stopped_by(self, *reasons: Diagnostic) -> "RunView":
        view = copy(self)
        view.reasons = (*reasons, *self.reasons)
        return view

    def _look(self, at: Callable[[RunState], Fact]) -> Fact:
        """The state is shared with writers. If it has moved on, or is busy, it is folded again."""
        if self._own is None and self._lock.acquire(timeout=_LOCK_SECONDS):
            try:
                if len(self._run.entries) == self._count:
                    return at(self._run)
            finally:
                self._lock.release()
        self._own = self._own or self._fold_again()
        return at(self._own)

    def _fold_again(self) -> RunState:
        run = RunState(self.plan, self._entries[0])
        for entry in self._entries[1:]:
            run.apply(entry)
        return run

    @cached_property
    def _entries(self) -> list[Entry]:
        return self._run.entries[: self._count]

    @cached_property
    def ready(self) -> list[Work]:
        """The work that waits for an agent's answer."""
        return self._look(lambda run: [work for work in run.in_turn() if self._is_agents(work)])

    @cached_property
    def owed(self) -> list[Work]:
        """The auto steps and finalizers that are ready, and work that a rule has yet to stop."""
        return self._look(lambda run: [*run.due, *(w for w in run.ready if not self._is_agents(w))])

    def _is_agents(self, work: Work) -> bool:
        return self.plan.steps[work.step].execution == "agent"

    @cached_property
    def gates(self) -> list[GateView]:
        """List the open gates, oldest first."""
        return self._look(lambda run: [self._shown(run, gate) for gate in run.open_gates.values()])

    @cached_property
    def first_gates(self) -> list[GateView]:
        """The oldest open ones, for a reply whose size must not grow with their number."""
        return list(filter(None, map(self.gate, self.gate_ids[:MAX_GATES_SHOWN])))

    def _shown(self, run: RunState, gate: Gate) -> GateView:
        return gate_view(run, gate, self._now, self.redactor)

    @property
    def gate_ids(self) -> list[str]:
        """Of the open ones. Far quicker than `gates`, where there are many."""
        return self._look(lambda run: [gate.opened.gate_id for gate in run.open_gates.values()])

    def gate(self, gate_id: str) -> GateView | None:
        """Give the gate if it is open."""
        gate = self.any_gate(gate_id)
        return gate if gate and not gate.closing else None

    def any_gate(self, gate_id: str) -> GateView | None:
        def find(run: RunState) -> GateView | None:
            return self._shown(run, run.gates[gate_id]) if gate_id in run.gates else None

        return self._look(find)

    def gate_after(self, gate: GateView) -> GateView | None:
        """The open gate that took the place of a closed one."""
        return self.gate(self._look(lambda run: successor(run, gate.gate_id)) or "")

    def effect_of(self, gate: GateView) -> Effect | None:
        return self._look(lambda run: effect_of(run, run.gates[gate.gate_id], self._live))

    @property
    def approved(self) -> list[GateView]:
        """List the gates whose call or step was approved, and has not begun."""
        return list(filter(None, map(self.any_gate, self._look(approved_and_not_made))))

    @cached_property
    def attached(self) -> dict[Work, list[Attached]]:
        return attached_in(self._entries)

    def attached_before(self, gate: GateView) -> list[Attached]:
        return self._look(lambda run: attached_before(run, gate.work, self.attached))

    @cached_property
    def formats(self) -> dict[str, str]:
        """Map each text that a schema gave a format to that format."""
        return self._look(declared_formats)

    def answer_at(self, gate: GateView) -> ev.GateAnswered | ev.CallAnswered | None:
        return self._look(lambda run: run.gates[gate.gate_id].answer)

    @cached_property
    def waits(self) -> dict[Work, WaitView]:
        return self._look(waits)

    @cached_property
    def finalizers(self) -> tuple[str, ...]:
        """These are owed, in this order."""
        return self._look(lambda run: tuple(map(str, run.finalizers)))

    @cached_property
    def not_undone(self) -> list[health.Finding]:
        return self._look(lambda run: list(health.undos_not_made(run)))

    @cached_property
    def undone(self) -> list[str]:
        return self._look(lambda run: [str(work) for work in run.settled if work in run.undone])

    @cached_property
    def claims(self) -> list[steps.ClaimView]:
        return self._look(lambda run: steps.claims(run, self._live))

    @cached_property
    def blocked(self) -> dict[Work, Diagnostic]:
        return self._look(lambda run: {work: why_blocked(run, work) for work in run.blocked})

    @cached_property
    def obstacles(self) -> dict[Work, Diagnostic]:
        """The ready work that its last driver could not do."""
        stops = self._look(lambda run: list(run.stops.values()))
        return {stop.work: Diagnostic.from_json(stop.error) for stop in stops if stop.error}

    @cached_property
    def lacking(self) -> dict[Work, Diagnostic]:
        """The ready work whose last driver lacked something that it needs."""
        stops = self._look(lambda run: list(run.stops.values()))
        unable = (stop for stop in stops if stop.cause == "unable")
        return {stop.work: Diagnostic.from_json(stop.error) for stop in unable if stop.error}

    @cached_property
    def settled(self) -> list[steps.StepView]:
        """Steps and elements, in the order in which they settled."""
        return self._look(steps.settled)

    def names_of(self, state: steps.State) -> list[str]:
        """The settled steps in this state, without elements."""
        return [each.name for each in self.settled if each.state == state and not each.is_element]

    @property
    def failed_elements(self) -> list[str]:
        failed = (each.work for each in self.settled if each.is_element and each.state == "failed")
        return [str(work) for work in sorted(failed) if not self.plan.steps[work.step].undoes]

    @property
    def other_failures(self) -> list[steps.StepView]:
        """List the failed steps that `ending` does not name, without groups and elements."""
        return self._look(steps.other_failures)

    @property
    def refused(self) -> list[steps.StepView]:
        """The steps and elements that a person, or a gate's expiry, said no to."""
        return [each for each in self.settled if each.is_refused]

    @property
    def failed_finalizers(self) -> list[str]:
        failed = (each for each in self.settled if each.state == "failed")
        return [each.name for each in failed if self.plan.steps[each.work.step].is_finalizer]

    @property
    def cause(self) -> Diagnostic | None:
        """Why it failed. Of a group or a list, that is the first failure inside it."""
        if not self.ending or self.phase != "failed":
            return None
        if isinstance(self.halt, ev.RunTimedOut):
            return Diagnostic(Code.RUN_TIMEOUT, self.ending.reason)
        culprit = self.halt.step if self.halt else self._look(RunState.culprit)
        outermost = self.plan.outermost
        within = (
            e for e in self.settled if culprit and outermost(e.work.step) == outermost(culprit)
        )
        code = (
            Code.INPUT_TOO_LARGE if self.ending.arm == "outputs_too_large" else Code.VALUE_MISSING
        )
        return next(
            (each.error for each in within if each.error), Diagnostic(code, self.ending.reason)
        )

    @property
    def ended_badly(self) -> bool:
        """Whether it has ended in a way that a script must not take for success."""
        is_flawed = self.phase != "completed" or self.failed_finalizers or self.not_undone
        return bool(self.ending and is_flawed)

    @cached_property
    def steps(self) -> list[steps.StepView]:
        """In the plan's order, each step followed by its elements."""
        return self._look(lambda run: steps.every_step(run, self._live))

    def given_to(self, work: Work) -> JsonObject:
        return self._look(lambda run: steps.given_to(run, work))

    @cached_property
    def rejections(self) -> dict[Work, int]:
        return self._look(lambda run: dict(run.rejections))

    @cached_property
    def outputs(self) -> JsonObject:
        return self._look(outputs_of)

    @cached_property
    def cost(self) -> Spending:
        return Spending().add(self._entries)

    @cached_property
    def was_scripted(self) -> bool:
        """Whether it had model turns, and all came from a script."""
        events = (entry.event for entry in self._entries)
        return {each.provider for each in events if isinstance(each, ev.ModelReplied)} == {"script"}

    @cached_property
    def reused(self) -> list[ev.Reused]:
        return [entry.event for entry in self._entries if isinstance(entry.event, ev.Reused)]

    @cached_property
    def evidence(self) -> attempts.Evidence:
        return attempts.evidence_of(self.plan, self._entries)

    @cached_property
    def history(self) -> list[Happening]:
        return list(happenings(self._run, self._entries))

    @cached_property
    def detours(self) -> list[Happening]:
        """The history has one of these for each time that the run left its plain course."""
        return [each for each in self.history if each.why is not None]

    @cached_property
    def news(self) -> list[Happening]:
        """The part of the history that the call made."""
        return list(happenings(self._run, self.written))

    @property
    def stops(self) -> list[Diagnostic]:
        """What stopped the call, and what no driver can get past."""
        stale = self._look(lambda run: health.calls_in_doubt(run, self._live))
        return [*self.reasons, *stale, *self.dead_ends]

    @property
    def dead_ends(self) -> list[Diagnostic]:
        return [self.blocked[work] for work in self._look(RunState.dead_ends)]

    @cached_property
    def holds(self) -> list[Diagnostic]:
        """Why effects wait for a person to say whether they may be made."""
        return self._look(lambda run: [hold.why for hold in holds(run)])

    @property
    def moves(self) -> list[NextMove]:
        return self._look(lambda run: next_moves(run, self._live, self.reasons))

    def findings(self, idle_ms: int = clock.DAY_MS) -> list[health.Finding]:
        """Why the run is not moving."""
        return self._look(lambda run: list(health.findings(run, self._live, self._now, idle_ms)))

    @cached_property
    def remarks(self) -> list[health.Finding]:
        return self._look(lambda run: list(health.remarks(run, self._live)))

    @cached_property
    def status_flags(self) -> StatusFlags:
        is_queued = self._now - self.updated_at < QUEUED_MS and self.will_wake()
        findings, remarks = self.findings(), self.remarks
        return self._look(
            lambda run: status_flags_of(run, self._live, findings, remarks, is_queued)
        )

    def long_list_around(self, work: Work) -> ListView | None:
        return self._look(lambda run: long_list_around(run, work))

    def opened_at(self, work: Work) -> int | None:
        """Give the time at which the work last became ready."""
        return self._look(lambda run: run.opened_at.get(work))

    def item(self, work: Work) -> Json:
        """The innermost element that the work is for, as an outside agent may see it."""
        try:
            item = self._look(lambda run: element_of(run, work).get("item"))
        except (LookupError, TypeError):  # A resume has reopened the step that gave its list.
            return None
        return self._prompt_secrets.value(item)

    def answers_of(self, actor: ev.Actor, reader: Work) -> dict[str, Json]:
        """This actor's own, among those that a step reads or that its gate shows."""
        return self._look(lambda run: steps.answers_of(run, actor, reader))

    def answered_call(self, work: Work) -> JsonObject | None:
        """A call of the step's that a person has decided, and that was not sent again since."""
        return self._look(lambda run: steps.answered_call(run, work))

    def about_the_task(self, work: Work) -> str:
        """The part of a default prompt that is the same for every step."""
        return about_the_task(self.plan, work)

    def prompt(self, work: Work) -> Prompt | Diagnostic:
        """For an outside agent, of work that is ready."""
        return self._look(
            lambda run: outside_prompt_for(run, work, self._now, self._prompt_secrets)
        )

    @cached_property
    def outside_prompts(self) -> dict[Work, str]:
        """Of ready work, and of work that an outside agent answered, as it was then."""
        return self._outside_prompts(lambda _: True)

    def outside_prompt(self, work: Work) -> str | None:
        return self._outside_prompts(work.__eq__).get(work)

    def _outside_prompts(self, is_wanted: Callable[[Work], bool]) -> dict[Work, str]:
        secrets = self._prompt_secrets
        prompts = dict(as_answered(self.plan, self._entries, secrets, is_wanted))
        prompts |= {work: self.prompt(work) for work in filter(is_wanted, self.ready)}
        return {work: each.text for work, each in prompts.items() if isinstance(each, Prompt)}

    @property
    def _prompt_secrets(self) -> Redactor:
        """All the text of an assistant's own plan came from the assistant."""
        return _NO_SECRETS if self.plan.origin == "agent" else self.redactor
