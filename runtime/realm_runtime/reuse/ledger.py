"""A run's ledger has the effects that it or its sources may have made, and their answers."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, assert_never

from realm_compiler.program import actions
from realm_compiler.program.names import unnumbered
from realm_compiler.program.plan import Plan, Step
from realm_grammar.values import Json, JsonObject
from realm_runtime.codes import Code
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.state import RunState, replay
from realm_runtime.reuse.earlier_work import EarlierWork
from realm_runtime.reuse.keys import CODE, Digests, ReuseKey, digest, elements_around

_OF_MARKS = (
    Code.BYTES_REPLACED,
    Code.VALUE_REDACTED,
    Code.PROMPT_REDACTED,
    Code.RESULT_CUT,
    Code.CONTEXT_CLEARED,
)


@dataclass(frozen=True, slots=True)
class Result:
    """This is what became of one step or element. Its fields are stored: add, never rename."""

    run_id: str
    work: str
    """This was its name in that run."""
    step: str
    element: list[str]
    lists: list[str]
    """There is a digest of each list in which its item stood."""
    shape: str
    """This is a digest of what decides the form of its output."""
    action: str
    """This is a digest of what it calls, by which a step is known after a change of name."""
    effect: Literal["made", "in_doubt", "replaced"] | None = None
    """The last is that of a step which is gone, and for which this one may stand."""
    basis: ReuseKey | None = None
    """This is its reuse key, which is None if there is no output to take over."""
    output: Json = None
    debug: Json = None
    warnings: list[str] | None = None
    looked_at: list[str] | None = None
    check: ev.Checked | None = None
    model: str | None = None
    """It is None if a person or an assistant answered, or more than one model."""
    attachments: list[JsonObject] | None = None
    used_tools: bool = False
    """It rests on what its tools found, or on whatever an assistant did."""
    actor: ev.Actor | None = None
    trace: list[JsonObject] | None = None

    @property
    def key(self) -> tuple[str, ...]:
        return self.step, *self.element


@dataclass(slots=True)
class Ledger:
    results: dict[tuple[str, ...], Result] = field(default_factory=dict)
    lists: dict[str, list[str]] = field(default_factory=dict)
    """Items that stood in one list are known to differ from each other."""
    doubts: list[JsonObject] = field(default_factory=list)
    """These are the tool calls that got no result."""
    marks: list[JsonObject] = field(default_factory=list)
    received: list[JsonObject] = field(default_factory=list)
    """An event is sent once, so a run that takes this one's place is given it again."""

    @classmethod
    def from_event(cls, event: ev.Inherited | None) -> "Ledger":
        if event is None:
            return cls()
        # An effect comes last, so that no answer under the same name hides it.
        results = sorted((Result(**each) for each in event.results), key=lambda r: bool(r.effect))
        by_key = {each.key: each for each in results}
        received = list(event.received or ())
        return cls(by_key, dict(event.lists), list(event.doubts), list(event.marks), received)

    def to_event(self, plan: Plan, from_step: str | None = None) -> ev.Inherited:
        """Nothing matches the results of `from_step` and of what follows it any more."""
        outdated = _from(plan, from_step) if from_step else set()
        results = [
            replace(each, basis=each.basis | {f"--from {from_step}": ""})
            if each.basis and each.step in outdated
            else each
            for each in self._under_todays_names(plan)
        ]
        waits = (
            (each, plan.as_planned(ev.Work.parse(each["work"]).step)) for each in self.received
        )
        received = [each for each, step in waits if step not in outdated]
        needed = {name for each in results if each.effect for name in each.lists}
        return ev.Inherited(
            results=[
                {k: v for k in Result.__slots__ if (v := getattr(each, k)) is not None}
                for each in results
            ],
            lists={name: items for name, items in self.lists.items() if name in needed},
            doubts=self.doubts,
            marks=self.marks,
            received=received or None,
        )

    def add(self, result: Result) -> None:
        """An effect stays on the ledger, also if its step has since run without making one."""
        earlier = self.results.get(result.key)
        is_lost = earlier and earlier.effect and not result.effect
        self.results[result.key] = replace(result, effect="made") if is_lost else result

    def with_answers_of(self, earlier: "Ledger") -> None:
        """An answer that rests on tools may be older than an effect, so the newest one stays."""
        for key, result in earlier.results.items():
            own = self.results.get(key)
            if not (result.effect or result.used_tools or (own and own.effect)):
                self.results[key] = result

    def _under_todays_names(self, plan: Plan) -> Iterator[Result]:
        """An effect whose step is gone passes to those that call the same, or else to new ones."""
        known = {each.step for each in self.results.values() if each.effect}
        by_action: dict[str, list[str]] = {}
        for each in filter(can_have_effect, plan.step_list):
            by_action.setdefault(_action_of(each), []).append(each.name)
        new = [name for names in by_action.values() for name in names if name not in known]
        for result in self.results.values():
            step, same = plan.steps.get(result.step), by_action.get(result.action, [])
            stays = not result.effect or (step and (step.acts or step.tools))
            if stays or not (same or new):
                yield result
            if not result.effect or result.step in same:
                continue
            heirs = [replace(result, step=name) for name in same]
            if not (stays or same):
                heirs = [replace(result, step=name, effect="replaced", basis=None) for name in new]
            yield from (each for each in heirs if not self._has_effect(each.key))

    def _has_effect(self, key: tuple[str, ...]) -> bool:
        return key in self.results and bool(self.results[key].effect)


def _from(plan: Plan, first: str) -> set[str]:
    found: set[str] = set()
    for name in plan.dag.order:
        is_part = any(f"{each}.".startswith(f"{first}.") for each in (name, unnumbered(name)))
        if is_part or not found.isdisjoint(plan.steps[name].depends_on):
            found.add(name)
    return found


def shape_of(step: Step) -> str:
    command, check = step.program if step.acts else None, step.check
    printed = command and [command.parse, command.ok_exit_codes]
    schemas = [step.output_schema, step.input_schema if step.execution == "agent" else None]
    return digest([step.execution, schemas, printed, check and check.ok_exit_codes])


def can_have_effect(step: Step) -> bool:
    """A finalizer belongs to the end of its own run, so it is no part of a ledger."""
    acts = step.writes_directly or step.tool_labels
    return bool(acts) and not step.idempotent and not step.is_finalizer


def is_reusable(plan: Plan, step: Step) -> bool:
    """Other work is cheap to do again, and may find something newer.

    But no later run would report an element of a `once_by` that had since left its list.
    """
    if isinstance(step.action, actions.Data) and step.action.only_reads:
        lists = (each.name for each in plan.step_list if each.once_by)
        return any(plan.dag.is_ancestor(plan.as_planned(step.name), of=name) for name in lists)
    return step.execution == "agent" or can_have_effect(step)


def ledger_of(run: RunState, inherited: Ledger) -> Ledger:
    """This changes `inherited`, which must not be used again."""
    steps: Iterable[tuple[RunState, ev.Entry]] = ((run, entry) for entry in run.entries)
    # Only a resume changes what a step has read, so any other run need not be folded again.
    if any(isinstance(entry.event, ev.RunResumed) for entry in run.entries):
        steps = replay(run.plan, run.entries)
    fold = None
    for state, entry in steps:
        fold = fold or _Fold(state, inherited)
        fold.add(entry.event)
    return fold.finished(run) if fold else inherited


class _Fold:
    def __init__(self, run: RunState, ledger: Ledger) -> None:
        self._run, self._ledger, self._digests = run, ledger, Digests(run)
        self._sources = {(each.run_id, each.work): each for each in ledger.results.values()}
        self._own: dict[ev.Work, Result] = {}
        self._notes: dict[ev.Work, list[ev.Note]] = {}
        self._calls: Counter[ev.Work] = Counter()
        """This counts the calls that may have acted, through every fresh start of their step."""
        self._kinds = {s.name: (shape_of(s), _action_of(s)) for s in run.plan.step_list}
        self._keys: dict[ev.Work, str] = {}
        self._received: dict[ev.Work, JsonObject] = {}
        self._has_acted = self._is_code_unknown = False

    def finished(self, run: RunState) -> Ledger:
        ledger, own = self._ledger, self._own.values()
        if self._has_acted or any(each.effect == "in_doubt" for each in own):
            older = ledger.results.items()
            ledger.results = {key: r for key, r in older if r.effect or not r.used_tools}
        for result in own:
            ledger.add(result)
        self._undo(run)
        self._keep_events(run)
        ledger.doubts = [
            {"step": str(c.work), "tool": c.tool, "args": c.args} for c in run.doubts(())
        ]
        return ledger

    def _undo(self, run: RunState) -> None:
        """An effect that was undone is to be made again. If that is not sure, a person decides."""
        ledger = self._ledger
        for work in map(run.step_of, (w for w in run.begun if run.plan.steps[w.step].undoes)):
            own = self._own.get(work)
            if own and work in run.undone:
                ledger.results.pop(own.key, None)
            elif own:
                ledger.results[own.key] = replace(own, effect="in_doubt", basis=None)

    def _keep_events(self, run: RunState) -> None:
        """An event may be about what a step before it made, so it goes once that is undone."""
        earlier, undone = self._ledger.received, EarlierWork(run)
        for event in self._received.values():
            same = (it for it in earlier if it | {"work": event["work"]} == event)
            if taken_over := next(same, None):
                earlier.remove(taken_over)
        for work in run.undone:
            undone.add(work)

        def stands(work: ev.Work) -> bool:
            is_planned = run.plan.as_planned(work.step) in run.plan.steps
            return work not in run.undone and not (is_planned and any(undone.before(work)))

        every = (*self._received.values(), *earlier)
        self._ledger.received = [each for each in every if stands(ev.Work.parse(each["work"]))]

    def add(self, event: ev.Event) -> None:
        if isinstance(event, ev.Prompted | ev.Reused):
            self._notes[event.work] = []
        if isinstance(event, ev.Note):
            self._notes.setdefault(event.work, []).append(event)
        match event:
            case ev.Warned():
                self._note([event.warning])
            case ev.Prompted():
                self._note(event.warnings or ())
            case ev.WaitBegan(key=str(key)):
                self._keys[event.work] = key
            case ev.Produced() if event.work in self._keys:
                name = self._run.plan.steps[event.step].event or ""
                said = {
                    "data": event.output.get("data"),
                    "actor": event.actor,
                    "work": str(event.work),
                }
                self._received[event.work] = {"event": name, "key": self._keys[event.work], **said}
            case ev.Produced():
                self._produced(event)
            case ev.WorkEvent() if can_have_effect(self._run.plan.steps[event.step]):
                self._tried(event)

    def _note(self, warnings: Iterable[JsonObject]) -> None:
        for warning in warnings:
            self._is_code_unknown |= warning["code"] == Code.PROJECT_CODE_CHANGED
            if warning["code"] in _OF_MARKS and warning not in self._ledger.marks:
                self._ledger.marks.append(warning)

    def _tried(self, event: ev.WorkEvent) -> None:
        """Work is in doubt from when it may act until the record says that it did not."""
        work, step = event.work, self._run.plan.steps[event.step]
        match event:
            case ev.ToolCalled(harmless=False):
                change = 1
            case ev.StepClaimed() if not step.tool_labels:
                change = 1 - self._calls[work]
            case ev.CallWithdrawn() if self._may_act(event):
                change = -1
            case _ if step.execution == "auto" and _had_no_effect(event):
                change = -self._calls[work]
            case _:
                return
        self._calls[work] += change
        if self._calls[work]:
            self._own[work] = replace(self._result(work), effect="in_doubt")
        else:
            self._own.pop(work, None)

    def _may_act(self, outcome: ev.CallWithdrawn) -> bool:
        calls = (
            note for note in reversed(self._notes[outcome.work]) if type(note) is ev.ToolCalled
        )
        return next((not call.harmless for call in calls if call.call_id == outcome.call_id), False)

    def _produced(self, done: ev.Produced) -> None:
        run, work = self._run, done.work
        step, notes = run.plan.steps[work.step], self._notes.pop(work, [])
        is_sum = step.for_each and work.element is None
        if is_sum or not is_reusable(run.plan, step):
            return
        first = notes[0] if notes else None
        if isinstance(first, ev.Reused):
            if source := self._sources.get((first.run_id, first.source)):
                self._ledger.results.pop(source.key, None)
            is_effect, model, used_tools = first.is_effect, first.model, first.used_tools
        else:
            is_effect = bool(self._calls[work] or done.settled_by_operator)
            is_effect &= can_have_effect(step)
            model = _one_model(notes) if done.fence and not done.settled_by_operator else None
            used_tools = run.plan.origin == "agent" or ev.ToolCalled in map(type, notes)
            self._has_acted |= is_effect or run.plan.origin == "agent"
        if not is_effect and ((step.acts and can_have_effect(step)) or done.defaulted):
            return
        looked_at = [] if done.settled_by_operator else done.looked_at
        reuse_key = self._digests.reuse_key(work, looked_at)
        if self._is_code_unknown and CODE in reuse_key:
            reuse_key[CODE] = run.run_id
        self._own[work] = replace(
            self._result(work),
            effect="made" if is_effect else None,
            basis=None if done.defaulted else reuse_key,
            output=done.output,
            debug=done.debug,
            warnings=done.warnings,
            looked_at=looked_at,
            check=done.check,
            model=model,
            attachments=getattr(first, "attachments", None),
            used_tools=used_tools,
            actor=done.actor if run.plan.origin == "agent" else None,
            trace=run.traces.get(work),
        )

    def _result(self, work: ev.Work) -> Result:
        run, name = self._run, self._run.plan.as_planned(work.step)
        lists = [self._digests.items(each.step) for each in elements_around(work)]
        self._ledger.lists.update(lists)
        element, names = self._digests.element(work), [name for name, _ in lists]
        return Result(run.run_id, str(work), name, element, names, *self._kinds[name])


def _had_no_effect(event: ev.WorkEvent) -> bool:
    match event:
        case ev.ClaimReleased():
            return event.cause != "cancelled"
        case ev.StepFailed():
            return bool(event.fence) and not event.may_have_acted
        case ev.StepSkipped():
            return event.kind == "handler_abort"
    return isinstance(event, ev.AttemptFailed | ev.StepBlocked)


def _action_of(step: Step) -> str:
    """Ledgers store this digest, so what goes into it cannot change."""
    name = service = operation = words = None
    match action := step.action:
        case actions.Service():
            service, operation = action.name, action.operation
        case actions.Command():
            words = [word for word in action.program.argv if "{" not in word]
        case actions.Call():
            name = None if step.tool_labels else action.name
        case actions.Agent() | actions.Map() | actions.Wait() | actions.Guard() | actions.Join():
            pass
        case _:
            assert_never(action)
    return digest([name, service, operation, words, step.tool_labels])


def _one_model(notes: Sequence[ev.Note]) -> str | None:
    """Return None if another model took over, or if the record does not say."""
    replies = (note for note in notes if isinstance(note, ev.ModelReplied))
    used = {(each.provider, each.requested_model or each.model) for each in replies}
    if len(used) != 1:
        return None
    [(provider, name)] = used
    return model_mark(provider, name, getattr(notes[0], "model_settings", None) or "")


def model_mark(provider: str, name: str, settings: str) -> str:
    """A script stands in for any model, so it has no name."""
    return provider if provider == "script" else f"{provider}:{name} {settings}".rstrip()
