"""What an earlier run has to offer."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from realm_compiler.names import as_planned
from realm_compiler.origin import Origin
from realm_compiler.plan import Plan, Step
from realm_grammar.diagnostics import RealmError
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code
from realm_runtime.engine import Engine, patiently
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.basis import UNKNOWN_CODE, Basis, basis_of
from realm_runtime.interpreter.state import RunState, replay

_LONGEST_CHAIN = 10


@dataclass(frozen=True, slots=True)
class Result:
    run_id: str
    produced: ev.Produced
    basis: Basis
    model: str | None
    attachments: list[JsonObject] | None
    is_effect: bool

    @property
    def looked_at(self) -> tuple[str, ...] | None:
        return None if self.produced.looked_at is None else tuple(self.produced.looked_at)


class Source:
    def __init__(self, plan: Plan, entries: Sequence[ev.Entry]) -> None:
        start = entries[0].event
        assert isinstance(start, ev.RunStarted)
        self.plan, self.run_id, self.programs = plan, start.run_id, start.programs or {}
        self.code: dict[str, str] | None = dict(Origin.from_json(start.origin).code)
        """None if it changed during the run."""
        self.warnings: list[JsonObject] = []
        self.answers: dict[ev.Work, ev.GateAnswered] = {}
        self.in_doubt: set[ev.Work] = set()
        """Work with no result that may have had an effect."""
        self._start = start
        self.older: str | None = start.reuses
        self._reached: set[str] = set()
        self._acted: set[str] = set()
        results: dict[ev.Work, Result] = {}
        for run, entry in replay(plan, entries):
            self._keep_track(run, entry.event)
            match event := entry.event:
                case ev.Warned():
                    self.warnings.append(event.warning)
                case ev.Prompted():
                    self.warnings += event.warnings or ()
                case ev.GateAnswered():
                    self.answers[event.work] = event
                case (
                    ev.ToolCalled(harmless=False)
                    | ev.StepFailed(may_have_acted=True)
                    | ev.Interrupted()
                ):
                    self.in_doubt.add(event.work)
                case ev.Produced() if costs_or_acts(step := plan.steps[event.step]):
                    notes = run.conversations.get(event.work, [])
                    first = notes[0] if notes and event.fence else None
                    is_sum = step.for_each and event.index is None
                    if not (is_sum or event.defaulted or UNKNOWN_CODE in (event.looked_at or ())):
                        results[event.work] = Result(
                            self.run_id,
                            event,
                            basis_of(run, event.work, event.looked_at),
                            _one_model(notes) if first and not event.settled_by_operator else None,
                            getattr(first, "attachments", None),
                            first.is_effect
                            if isinstance(first, ev.Reused)
                            else has_acted(step, notes),
                        )
        self.in_doubt -= results.keys()
        if any(warning["code"] == Code.PROJECT_CODE_CHANGED for warning in self.warnings):
            self.code = None
        self.has_gaps = any(
            costs_or_acts(s) and s.name not in self._reached for s in plan.step_list
        )
        self.by_work = results
        self.by_basis: dict[str, dict[tuple[str, ...] | None, dict[Basis, list[Result]]]] = {}
        """By the step as it is planned, and by what its code looked at."""
        for work, result in results.items():
            of_step = self.by_basis.setdefault(as_planned(work.step), {})
            of_step.setdefault(result.looked_at, defaultdict(list))[result.basis].append(result)

    def _keep_track(self, run: RunState, event: ev.Event) -> None:
        if (
            isinstance(event, ev.ToolCalled | ev.Produced | ev.StepFailed | ev.Interrupted)
            and event.fence
        ):
            notes, name = run.conversations.get(event.work, []), self.plan.as_planned(event.step)
            self._reached.add(name)
            is_reused = notes and isinstance(notes[0], ev.Reused)
            acts = (
                not event.harmless
                if isinstance(event, ev.ToolCalled)
                else has_acted(self.plan.steps[name], notes)
            )
            if acts and not is_reused:
                self._acted.add(name)

    def alike(self, run: RunState, work: ev.Work) -> list[Result]:
        """Of the same step, and from the same values."""
        by_basis = self.by_basis.get(run.plan.as_planned(work.step), {})
        found = (each.get(basis_of(run, work, seen), ()) for seen, each in by_basis.items())
        return [result for results in found for result in results]

    def leaves_to_its_source(self, plan: Plan, name: str) -> bool:
        """Whether it stopped short of a step, and did nothing to outdate an older result."""
        before = (
            each
            for each in self._acted
            if each not in plan.steps or plan.is_ancestor(each, of=name)
        )
        return not (name in self._reached or self._start.reruns_from or any(before))


def sources_of(engine: Engine, run_id: str | None) -> list[Source]:
    """The run, and those that it was itself to reuse, as far as they are kept."""
    sources: list[Source] = []
    while run_id and len(sources) < _LONGEST_CHAIN:
        try:
            sources.append(source := Source(*patiently(partial(engine.entries, run_id))))
        except RealmError as error:
            if error.code != Code.STATE_RUN_NOT_FOUND:
                raise
            break
        run_id = source.older if source.has_gaps else None
    return sources


def costs_or_acts(step: Step) -> bool:
    """Other steps are simply run."""
    return step.execution == "agent" or (step.execution == "auto" and step.acts)


def has_acted(step: Step, notes: Sequence[ev.Note]) -> bool:
    if step.tool_labels:
        calls = [note for note in notes if isinstance(note, ev.ToolCalled)]
        return any(not call.harmless for call in calls) or bool(step.tool and not calls)
    return bool(step.handler or step.command) or step.writes_to_service


def _one_model(notes: Sequence[ev.Note]) -> str | None:
    """None if another model took over, or if the record does not say."""
    replies = (note for note in notes if isinstance(note, ev.ModelReplied))
    used = {(each.provider, each.requested_model or each.model) for each in replies}
    if isinstance(notes[0], ev.Reused):
        return notes[0].model
    if len(used) != 1:
        return None
    [(provider, name)] = used
    return model_mark(provider, name, getattr(notes[0], "model_settings", None) or "")


def model_mark(provider: str, name: str, settings: str) -> str:
    """A script stands in for any model, so it has no name."""
    return provider if provider == "script" else f"{provider}:{name} {settings}".rstrip()
