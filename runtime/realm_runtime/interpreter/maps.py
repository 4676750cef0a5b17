"""What a step's maps make: its input, its output, and the outputs of a group or a run."""

import math
from collections.abc import Mapping
from typing import Literal, TypeAlias

from realm_compiler.names import Scope
from realm_compiler.plan import Command, Step
from realm_compiler.sources import may_be_left_out
from realm_grammar import input_maps
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.expressions import MISSING, lookup
from realm_grammar.keyed_paths import segments_at
from realm_grammar.limits import MAX_MAPPED_BYTES
from realm_grammar.templates import Rendered, RenderLimit, render
from realm_grammar.values import Json, JsonObject, thaw
from realm_runtime.codes import Code
from realm_runtime.interpreter.conditions import HOW_TO_DECIDE
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.marks import ANEW, IF_NO_SECRET
from realm_runtime.interpreter.scope import element_of, moment, params_of, resources, roots
from realm_runtime.interpreter.setbacks import runs_in_spite_of
from realm_runtime.interpreter.state import RunState

Gaps: TypeAlias = Literal["fail", "omit", "show"]
"""What becomes of a key with no value. `show` is for a record, which has no limit either."""

_IF_OPTIONAL = (
    "If the value may be absent, declare it in its schema without requiring it, "
    "or give it a fallback: {$first: [PATH, {$literal: VALUE}]}."
)


def gap_in(what: str, rendered: Rendered) -> Diagnostic:
    """Of a template that has one."""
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
    data = roots(run, work, inside=inside)
    now = moment(at or run.first_claimed_at.get(work, run.last.at))
    with_gaps: dict[str, Rendered] = {}
    flaw_in = None if gaps == "show" else run.marks.guard_for(step)

    def rendered(template: str) -> Json:
        try:
            result = render(template, data, now=now, flaw_in=flaw_in)
        except RenderLimit as limit:
            if gaps == "show":
                return MISSING
            raise input_maps.TooLarge(str(limit)) from None
        if result.problems:
            with_gaps[template] = result
        return MISSING if result.problems else result.text

    def instead(key: str, written: Json) -> Json:
        if gaps == "show" and isinstance(written, Mapping):
            result = with_gaps.get(written.get("$template", ""))
            return result.text if result else MISSING
        for source in _alternatives(written) if gaps == "fail" else ():
            if isinstance(source, Mapping):
                raise RealmError(gap_in(f"'{key}' of {what}", with_gaps[source["$template"]]))
            if not _may_lack(run, step, data, source):
                message = f"'{key}' of {what} has no value: {source} is missing."
                raise RealmError(Diagnostic(Code.VALUE_MISSING, message, _IF_OPTIONAL))
        return MISSING

    try:
        room = math.inf if gaps == "show" else MAX_MAPPED_BYTES
        made: JsonObject = input_maps.resolve(mapping, data, rendered, room, instead)
    except input_maps.TooLarge as limit:
        message = f"{what[0].upper()}{what[1:]} cannot be made. {limit}."
        hint = "Put less into it, and start a new run."
        raise RealmError(Diagnostic(Code.INPUT_TOO_LARGE, message, hint)) from None
    return made


def _alternatives(written: Json) -> list[Json]:
    if isinstance(written, Mapping) and "$first" in written:
        return [each for item in written["$first"] for each in _alternatives(item)]
    return [written]


def _may_lack(run: RunState, step: Step, data: JsonObject, text: str) -> bool:
    """Whether the path ends at a step that has no output, or at an optional key."""
    whole = segments_at(data, text)
    lengths = range(1, len(whole) + 1)
    ends = (n for n in lengths if (found := lookup(data, whole[:n])) is MISSING or found is None)
    path = whole[: next(ends, len(whole))]
    if path[0] == "context" and len(path) == 3:
        source = run.plan.step_meant(path[2], step.name, run.plan.scopes(step.name))
        # A clean-up must not act on all records because the one that it was to name never came.
        never_came = run.status(source) == "failed" or runs_in_spite_of(run, step.name, source)
        return not (step.acts and never_came)
    if lookup(data, path) is None:
        return path == whole or not step.acts
    if path == ("previous",):
        return True
    return isinstance(lookup(data, path[:-1]), Mapping) and may_be_left_out(run.plan, step, path)


def input_of(run: RunState, work: Work, gaps: Gaps = "fail", at: int | None = None) -> JsonObject:
    """What an auto step or a finalizer is called with. Raises RealmError."""
    step = run.plan.steps[work.step]
    if step.input_map is not None:
        return mapped(run, work, step.input_map, "its input", gaps, at=at)
    if step.command:
        return _shown_command(run, work, step.command, gaps, at)
    if step.uses_service or step.tool:
        return {}
    params = params_of(run, work) if run.plan.is_first(work.step) else {}
    given: JsonObject = thaw(_own_element(run, work) or params)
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


def _own_element(run: RunState, work: Work) -> JsonObject:
    """For a step that has no other input."""
    named = element_of(run, work) if run.plan.starts_with_element(work.step) else {}
    return {key: named[key] for key in ("item", "index") if named}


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
    if step.output_map is not None:
        what = "its 'with'" if step.is_scaffolding else "its output"
        return mapped(run, work, step.output_map, what, gaps)
    if element := _own_element(run, work):
        return element["item"] if isinstance(element["item"], dict) else element
    match run.plan.written_dependencies(work.step):
        case []:
            return params_of(run, work)
        case [only]:
            return resources(run, work).get(only, {})
        case _:
            return {}
