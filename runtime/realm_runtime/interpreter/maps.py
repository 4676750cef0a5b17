"""What a step's maps make: its input, its output, and the outputs of a group or a run."""

import math
from collections.abc import Mapping
from typing import Literal, TypeAlias

from realm_compiler.program import actions
from realm_compiler.program.names import Scope
from realm_compiler.program.plan import Step
from realm_compiler.program.resolving import Reference
from realm_compiler.program.settings import Command
from realm_compiler.program.sources import may_be_left_out
from realm_grammar import input_maps
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.expressions import MISSING, Expression, Index, Path
from realm_grammar.expressions import Literal as Constant
from realm_grammar.input_maps import First, Formula, Mapped, Text
from realm_grammar.limits import MAX_MAPPED_BYTES
from realm_grammar.templates import Rendered, RenderLimit, render
from realm_grammar.templates.rendering import compute
from realm_grammar.values import Json, JsonObject, thaw
from realm_runtime.codes import Code
from realm_runtime.interpreter.conditions import HOW_TO_DECIDE
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.marks import ANEW, IF_NO_SECRET
from realm_runtime.interpreter.scope import Visible, moment
from realm_runtime.interpreter.setbacks import runs_in_spite_of
from realm_runtime.interpreter.state import RunState

Gaps: TypeAlias = Literal["fail", "omit", "show"]
"""What becomes of a key with no value. `show` is for a record, which has no limit either."""

_IF_OPTIONAL = (
    "If the value may be absent, declare it in its schema without requiring it, "
    "or give it a fallback, as in 'PATH | default(VALUE)'."
)


def gap_in(what: str, rendered: Rendered) -> Diagnostic:
    """Word the failure of a template that lacks a value."""
    problem = rendered.problems[0]
    if rendered.is_undecided:
        message = f"A test in {what} cannot be decided: {problem}."
        return Diagnostic(Code.CONDITION_UNDECIDABLE, message, HOW_TO_DECIDE)
    hint = "Supply the value. If it may be absent, add '| default(...)', or test it with {% if %}."
    return Diagnostic(Code.VALUE_MISSING, f"There is a gap in {what}: {problem}.", hint)


def mapped(
    run: RunState,
    work: Work,
    mapping: Json,
    what: str,
    gaps: Gaps = "fail",
    inside: Scope | None = None,
    at: int | None = None,
) -> JsonObject:
    """`what` names the map in an error. Raises RealmError."""
    step = run.plan.steps[work.step] if work.step else run.plan.result
    data = Visible(run, work, inside=inside)
    now = moment(at or run.first_claimed_at.get(work, run.last.at))
    with_gaps: dict[Mapped, Rendered] = {}
    flaw_in = None if gaps == "show" else run.marks.guard_for(step)

    def computed(leaf: Formula | Text) -> Json:
        try:
            if isinstance(leaf, Formula):
                found = compute(leaf.text, leaf.tree, data, now, flaw_in)
                value, gap = found.value, found.gap
            else:
                text = render(leaf.text, data, now=now, flaw_in=flaw_in)
                value, gap = (MISSING, text) if text.problems else (text.text, None)
        except RenderLimit as limit:
            if gaps == "show":
                return MISSING
            raise input_maps.TooLarge(str(limit)) from None
        if gap:
            with_gaps[leaf] = gap
        return value

    def instead(part: Mapped) -> Json:
        if gaps == "show" and isinstance(part, Text) and part in with_gaps:
            return with_gaps[part].text
        key = next(k for k in reversed(part.keys) if isinstance(k, str) and k != "$template")
        for leaf in _alternatives(part) if gaps == "fail" else ():
            path = _segments(data, leaf.tree) if isinstance(leaf, Formula) else None
            if path is None:
                raise RealmError(gap_in(f"'{key}' of {what}", with_gaps[leaf]))
            # To leave an item out of a list would move the others.
            if isinstance(part.keys[-1], int) or not _may_lack(run, step, data, path):
                message = f"'{key}' of {what} has no value: {leaf.text} is missing."
                raise RealmError(Diagnostic(Code.VALUE_MISSING, message, _IF_OPTIONAL))
        return MISSING

    try:
        room = math.inf if gaps == "show" else MAX_MAPPED_BYTES
        made: JsonObject = input_maps.resolve(
            input_maps.parse_map(mapping), computed, room, instead
        )
    except input_maps.TooLarge as limit:
        message = f"{what[0].upper()}{what[1:]} cannot be made. {limit}."
        hint = "Put less into it, and start a new run."
        raise RealmError(Diagnostic(Code.INPUT_TOO_LARGE, message, hint)) from None
    return made


def _alternatives(part: Mapped) -> list[Formula | Text]:
    if isinstance(part, First):
        return [each for item in part.parts for each in _alternatives(item)]
    assert isinstance(part, Formula | Text)
    return [part]


def _segments(data: Visible, node: Expression) -> tuple[str, ...] | None:
    """Of a path, with each key in brackets filled in. If a key is missing, the path of that."""
    match node:
        case Path(segments):
            return segments
        case Index(operand, Path(segments)) if data.at(segments) is MISSING:
            return segments
        case Index(operand, Path() | Constant() as key) if owner := _segments(data, operand):
            return (*owner, str(key.value if isinstance(key, Constant) else data.at(key.segments)))
    return None


def _may_lack(run: RunState, step: Step, data: Visible, whole: tuple[str, ...]) -> bool:
    """Whether the path ends at a step that has no output, or at an optional key."""
    lengths = range({"context": 3, "run": 2}.get(whole[0], 1), len(whole) + 1)
    ends = (n for n in lengths if (found := data.at(whole[:n])) is MISSING or found is None)
    path = whole[: next(ends, len(whole))]
    if path[0] == "context" and len(path) == 3:
        source = run.plan.step_meant(path[2], step.name, run.plan.scopes(step.name))
        # A clean-up must not act on all records because the one that it was to name never came.
        never_came = run.status(source) == "failed" or runs_in_spite_of(run, step.name, source)
        return not (step.acts and never_came)
    if data.at(path) is None:
        return path == whole or not step.acts
    if path in (("previous",), ("run", "last_run")):
        return True
    return isinstance(data.at(path[:-1] or path), Mapping) and may_be_left_out(run.plan, step, path)


def input_of(run: RunState, work: Work, gaps: Gaps = "fail", at: int | None = None) -> JsonObject:
    """What an auto step or a finalizer is called with. Raises RealmError."""
    step = run.plan.steps[work.step]
    if step.arguments is not None:
        return mapped(run, work, step.arguments, "its input", gaps, at=at)
    if isinstance(step.action, actions.Command):
        return _shown_command(run, work, step.action.program, gaps, at)
    if not step.action.has_default_input:
        return {}
    visible = Visible(run, work)
    given: JsonObject = thaw(_given(visible, visible.names.default_input()))
    return given


def _shown_command(
    run: RunState, work: Work, command: Command, gaps: Gaps, at: int | None
) -> JsonObject:
    """Variables stay as they are written."""
    texts = {"cwd": command.cwd, "stdin": command.stdin}
    words = {str(index): word for index, word in enumerate(command.argv[1:], 1)}
    maps = ({k: {"$template": v} for k, v in each.items() if v} for each in (words, texts))
    arguments, others = (mapped(run, work, each, "its command", gaps, at=at) for each in maps)
    return {"argv": [command.argv[0], *(arguments.get(key, "") for key in words)], **others}


def _given(visible: Visible, references: list[Reference]) -> Json:
    """What a step that names nothing is given: one value, or an item and its index."""
    values = {each.source: visible.value(each) for each in references}
    if "item" in values:
        return values if values["item"] is not MISSING else {}
    return next((value for value in values.values() if value is not MISSING), {})


def outputs_of(run: RunState) -> JsonObject:
    """The run's result, as far as it exists."""
    try:
        return result_of(run, "show" if run.phase == "completed" else "omit")
    except RealmError:
        return {}


def result_of(run: RunState, gaps: Gaps = "fail") -> JsonObject:
    """Raises RealmError."""
    mapping, what = run.plan.outputs, "the workflow's 'outputs'"
    result = {} if mapping is None else mapped(run, Work(""), mapping, what, gaps)
    marked = {
        k: mark for k, it in result.items() if gaps != "show" and (mark := run.marks.found_in(it))
    }
    for key, mark in marked.items() if gaps == "fail" else ():
        hint = f"{IF_NO_SECRET} {ANEW} Otherwise leave it out of 'outputs'."
        raise RealmError(
            Diagnostic(Code.REDACTED_ARGUMENT, f"'{key}' of {what} holds {mark}.", hint)
        )
    return {key: value for key, value in result.items() if key not in marked}


def outputs_in(run: RunState, scope: Scope, gaps: Gaps) -> JsonObject:
    """What a group's `outputs` make of one of its scopes. Raises RealmError."""
    written = run.plan.steps[scope.group].outputs
    return mapped(run, Work(scope.group), written, "its 'outputs'", gaps, inside=scope)


def passed_through(run: RunState, work: Work, gaps: Gaps = "fail") -> Json:
    """The output of an auto step that calls nothing. Raises RealmError."""
    step = run.plan.steps[work.step]
    if step.mapping is not None:
        own = "its 'let'" if isinstance(step.action, actions.Let) else "its 'with'"
        what = own if step.is_scaffolding else "its output"
        return mapped(run, work, step.mapping, what, gaps)
    visible = Visible(run, work)
    references = visible.names.passed_on()
    given = _given(visible, references)
    return given["item"] if references[1:] and isinstance(given.get("item"), dict) else given
