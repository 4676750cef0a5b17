"""The evidence of a run: each attempt at a step, with what it was given at the time."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from realm_compiler.program.plan import Plan
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.javascript import stringify
from realm_grammar.values import Json, JsonObject
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter import traces
from realm_runtime.interpreter.events import Actor, Entry, Work
from realm_runtime.interpreter.maps import input_of
from realm_runtime.interpreter.state import RunState, replay
from realm_runtime.views.cost import Spending

_ENDS = ev.Produced | ev.StepFailed | ev.AttemptFailed | ev.StepSkipped


@dataclass(slots=True)
class ToolUse:
    tool: str
    """As `server:tool`, unless the model named one that the step does not have."""
    args: Json
    result: Json = None
    duration_ms: int = 0
    error: str | None = "No result was recorded. The call may have taken effect."
    cut_chars: int = 0
    call_id: str = ""
    is_refused: bool = False
    has_returned: bool = False
    words: str = ""
    """The model wrote these beside it. Of a reply's several calls, the first has them."""


@dataclass(frozen=True, slots=True)
class Refusal:
    """Of an answer: its keys and the broken rules, never its values."""

    work: Work
    at: int
    code: str
    keys: list[str]
    violations: list[JsonObject]
    check: ev.Checked | None
    notes: Sequence[JsonObject] = ()


@dataclass(frozen=True, slots=True)
class GateResponse:
    gate_id: str
    message: str | None
    choice: str | None
    """None if its expiry aborted the run."""
    note: str | None
    data: JsonObject | None
    tool: str | None = None
    """If the question was about a call, whose arguments are what the attempt was `given`."""
    resolution: str | None = None
    """The choice's entry in `resolution_messages`."""
    goes_on: bool = False
    """It was answered, and not with a refusal."""


@dataclass(frozen=True, slots=True)
class LostStart:
    """An attempt was begun, and given up without a result."""

    started_at: int
    ended_at: int
    error: str | None
    """This says why it stopped, if its driver lived to tell."""
    calls: list[ToolUse]
    cost: Spending


@dataclass(slots=True)
class Attempt:
    """Or, with `gate`, the answer to a step's gate."""

    work: Work
    status: Literal["success", "error", "skipped", "unfinished"] = "unfinished"
    number: int = 0
    started_at: int = 0
    ended_at: int = 0
    actor: Actor | None = None
    was_claimed: bool = False
    given: Json = field(default_factory=dict)
    output: Json = field(default_factory=dict)
    gate: GateResponse | None = None
    error: Diagnostic | None = None
    skip: ev.StepSkipped | None = None
    settled_by_operator: bool = False
    may_have_acted: bool = False
    defaulted: bool = False
    check: ev.Checked | None = None
    debug: Json = None
    remarks: Sequence[str] = ()
    trace: JsonObject = field(default_factory=dict)
    notes: list[JsonObject] = field(default_factory=list)
    open_ms: int | None = None
    """Of an agent step: from when it was ready until it ended."""
    assurance: Literal["checked", "self-reported"] | None = None
    """Of an agent's answer: whether a command has judged it."""
    prompt: str | None = None
    prompt_warnings: Sequence[Diagnostic] = ()
    attachments: Sequence[JsonObject] = ()
    cleared: list[str] = field(default_factory=list)
    """The calls whose results the model was no longer sent."""
    reused: ev.Reused | None = None
    provider: str | None = None
    model: str | None = None
    structured_output: JsonObject | None = None
    cost: Spending = field(default_factory=Spending)
    calls: list[ToolUse] = field(default_factory=list)
    reported_calls: list[ev.CallReported] = field(default_factory=list)
    """These are of an assistant's own tools, on its client's word."""
    refusals: list[Refusal] = field(default_factory=list)
    lost_starts: list[LostStart] = field(default_factory=list)
    last_cost: Spending = field(default_factory=Spending)
    """This is the part of `cost` that no lost start has."""
    last_words: str = ""
    """The model wrote these beside its answer, or beside a call that is yet to be made."""

    @property
    def last_calls(self) -> list[ToolUse]:
        return self.calls[sum(len(lost.calls) for lost in self.lost_starts) :]

    @property
    def duration_ms(self) -> int:
        return self.ended_at - self.started_at

    @property
    def output_hash(self) -> str:
        return hashlib.sha256(stringify(self.output).encode()).hexdigest()


@dataclass(frozen=True, slots=True)
class Evidence:
    finished: list[Attempt]
    unfinished: list[Attempt]
    """What has been done so far for steps that are still open."""
    idle: list[Attempt]
    """Those that were begun, and have nothing to show."""


def evidence_of(plan: Plan, entries: Sequence[Entry]) -> Evidence:
    finished: list[Attempt] = []
    under_way: dict[Work, Attempt] = {}
    counts: Counter[Work] = Counter()
    for run, entry in replay(plan, entries):
        if isinstance(event := entry.event, ev.CallReported):
            work = Work.parse(event.work)
            under_way.setdefault(work, Attempt(work)).reported_calls.append(event)
        if not isinstance(event, ev.WorkEvent) or plan.steps[event.step].is_scaffolding:
            continue
        is_skip = isinstance(event, ev.StepSkipped)
        if (
            isinstance(event, ev.GateAnswered | ev.CallAnswered)
            or getattr(event, "kind", "") == "gate_expired"
        ):
            finished.append(_gate_response(run, event, entry.at))
            waiting = under_way.get(event.work)
            if waiting and waiting.reported_calls and not isinstance(event, ev.CallAnswered):
                finished[-1].reported_calls = under_way.pop(event.work).reported_calls
        elif not is_skip or event.fence or getattr(event, "aborts", False):  # Else it never ran.
            attempt = under_way.setdefault(event.work, Attempt(event.work))
            _note(attempt, entry)
            if isinstance(event, ev.ClaimReleased) and event.cause not in ("returned", "unable"):
                _lose_start(attempt, run.claims[event.work].since, entry.at, event.error)
            if isinstance(event, _ENDS):
                counts[event.work] += 1
                attempt.number = counts[event.work]
                _finish(under_way.pop(event.work), run, event, entry.at)
                finished.append(attempt)
    idle = [attempt for attempt in under_way.values() if not _has_activity(attempt)]
    return Evidence(finished, list(filter(_has_activity, under_way.values())), idle)


def _lose_start(attempt: Attempt, since: int, at: int, error: JsonObject | None) -> None:
    why = error["message"] if error else None
    attempt.lost_starts.append(LostStart(since, at, why, attempt.last_calls, attempt.last_cost))
    attempt.last_cost = Spending()


def _has_activity(attempt: Attempt) -> bool:
    was_prompted = attempt.prompt is not None or attempt.prompt_warnings
    return bool(
        was_prompted
        or attempt.provider
        or attempt.calls
        or attempt.reported_calls
        or attempt.refusals
        or attempt.notes
    )


def _note(attempt: Attempt, entry: Entry) -> None:
    match event := entry.event:
        case ev.StepClaimed():
            attempt.was_claimed, attempt.started_at = True, entry.at
        case ev.WaitBegan():
            attempt.started_at = entry.at
        case ev.Prompted():
            attempt.prompt = attempt.prompt if event.withheld else event.prompt
            attempt.attachments = event.attachments or attempt.attachments
            if event.warnings:
                attempt.prompt_warnings = list(map(Diagnostic.from_json, event.warnings))
        case ev.Reused():
            attempt.reused, attempt.attachments = event, event.attachments or ()
        case ev.Cleared():
            attempt.cleared += event.call_ids or ()
        case ev.ModelReplied():
            attempt.provider, attempt.model = event.provider, event.model
            attempt.structured_output = event.structured_output or attempt.structured_output
            attempt.cost.add([entry])
            attempt.last_cost.add([entry])
            attempt.last_words = event.text if event.tool_calls else ""
        case ev.ToolCalled():
            _add_to_calls(attempt.calls, event)
            attempt.calls[-1].words, attempt.last_words = attempt.last_words, ""
        case ev.ToolReturned() | ev.CallWithdrawn():
            _add_to_calls(attempt.calls, event)
        case ev.AnswerRefused():
            why = event.code, event.keys, event.violations, event.check
            attempt.refusals.append(Refusal(event.work, entry.at, *why, event.trace or ()))
        case ev.TraceAppended():
            attempt.notes += event.entries


def calls_in(notes: Iterable[ev.Note]) -> list[ToolUse]:
    calls: list[ToolUse] = []
    for note in notes:
        if isinstance(note, ev.ToolCalled | ev.ToolReturned | ev.CallWithdrawn):
            _add_to_calls(calls, note)
    return calls


def _add_to_calls(
    calls: list[ToolUse], note: ev.ToolCalled | ev.ToolReturned | ev.CallWithdrawn
) -> None:
    if isinstance(note, ev.ToolCalled):
        return calls.append(
            ToolUse(note.tool, note.args, call_id=note.call_id, is_refused=note.refused)
        )
    for at in (at for at in reversed(range(len(calls))) if calls[at].call_id == note.call_id):
        if isinstance(note, ev.ToolReturned):
            said = {"result": note.result, "error": note.error, "cut_chars": note.cut_chars}
            calls[at] = replace(calls[at], duration_ms=note.duration_ms, has_returned=True, **said)
        elif note.sent:
            calls[at].error = note.error["message"]
        else:
            del calls[at]
        break
    return None


def _finish(attempt: Attempt, run: RunState, end: _ENDS, at: int) -> None:
    """`run` is as it was just before the end."""
    step = run.plan.steps[end.step]
    attempt.started_at, attempt.ended_at, attempt.actor = attempt.started_at or at, at, end.actor
    attempt.trace = traces.recorded(run.traces.get(end.work, ()))
    attempt.settled_by_operator = getattr(end, "settled_by_operator", False)
    match end:
        case ev.Produced():
            attempt.status, attempt.output, attempt.debug = "success", end.output, end.debug
            attempt.check = end.check
            attempt.remarks, attempt.defaulted = end.warnings or (), end.defaulted
        case ev.StepSkipped():
            attempt.status, attempt.skip = "skipped", end
        case _:
            attempt.status, attempt.error = "error", Diagnostic.from_json(end.error)
            attempt.may_have_acted = isinstance(end, ev.StepFailed) and end.may_have_acted
    if step.execution == "agent" and (end.index is not None or not step.for_each):
        attempt.given = attempt.output
        if end.work in run.opened_at and not attempt.reused:
            attempt.open_ms = at - run.opened_at[end.work]
        if attempt.status == "success" and not attempt.defaulted:
            attempt.assurance = "checked" if attempt.check else "self-reported"
    elif attempt.calls:
        attempt.given = attempt.calls[-1].args
    elif attempt.was_claimed:
        attempt.given = input_of(run, end.work, "show")


def _gate_response(run: RunState, event: ev.WorkEvent, at: int) -> Attempt:
    gate = run.open_gates[event.work]
    opened, actor = gate.opened, getattr(event, "actor", None)
    attempt = Attempt(event.work, "success", started_at=gate.opened_at, ended_at=at, actor=actor)
    if isinstance(opened, ev.CallHeld):
        assert isinstance(event, ev.CallAnswered)
        response = GateResponse(opened.gate_id, None, event.choice, event.note, None, opened.tool)
        response = replace(response, goes_on=not gate.settings.refuses(event.choice))
        return replace(attempt, given=opened.args, gate=response)
    said = event.said if isinstance(event, ev.GateAnswered) else {}
    response = GateResponse(
        opened.gate_id, opened.message, said.get("choice"), said.get("note"), said.get("data")
    )
    response = replace(
        response,
        resolution=gate.settings.resolution_messages.get(response.choice),
        goes_on=bool(said) and not gate.settings.refuses(said["choice"]),
    )
    has_run = bool(said) and (response.goes_on or not gate.settings.before)
    status: Literal["success", "skipped"] = "success" if has_run else "skipped"
    output = opened.output | said if isinstance(opened, ev.GateOpened) else said
    return replace(attempt, status=status, given=said, output=output, gate=response)
