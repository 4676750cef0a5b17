"""Scopes: which elements a list has, whether a scope runs, and what closes it.

Each decision raises RealmError for what fails its step.
"""

from itertools import accumulate

from realm_compiler.program.actions import Command, Data
from realm_compiler.program.names import (
    WITH,
    Scope,
    Work,
    beside_column,
    join_of,
    own_name,
    scopes_of,
    unnumbered,
)
from realm_compiler.program.plan import Step
from realm_compiler.program.sources import lists_results
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.limits import MAX_ELEMENT_STEPS, MAX_GATHERED_BYTES, MIB
from realm_grammar.values import Json, JsonObject, compact
from realm_runtime.codes import Code
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.conditions import false_among
from realm_runtime.interpreter.events import key_of
from realm_runtime.interpreter.maps import Gaps, gap_in, outputs_in
from realm_runtime.interpreter.once import keys_wanted
from realm_runtime.interpreter.progress import Settlement
from realm_runtime.interpreter.scope import list_of
from realm_runtime.interpreter.setbacks import refusals_within
from realm_runtime.interpreter.state import RunState


def expanded(run: RunState, name: str) -> ev.Event:
    step = run.plan.steps[name]
    listed = list_of(run, name, run.marks.guard_for(step))
    if listed.gap:
        raise RealmError(gap_in("its 'for_each'", listed.gap))
    if not isinstance(items := listed.value, list):
        hint = "Have its schema require a list. If it may be absent, add '| default([])'."
        raise _failure(Code.FOR_EACH_NOT_A_LIST, f"{step.for_each} is not a list.", hint)
    # Nothing goes on with an element that failed or was refused at an earlier step.
    has_holes = None in items and lists_results(run.plan, step)
    whole = (n for n, item in enumerate(items) if not (has_holes and item is None))
    kept = [n for n in whole if not false_among(run, Work(name, n), step.where)]
    if step.once_by:
        if name not in run.keys:
            return keys_wanted(run, name, kept)
        kept = list(run.keys[name].values())
    if len(kept) > step.max_items:
        message = f"It has {len(kept)} elements, and its max_items is {step.max_items}."
        raise _failure(Code.FOR_EACH_TOO_MANY, message, "Raise max_items, or narrow 'where'.")
    size = len(run.plan.scheduled(Work(name, 0))) * len(kept) if step.is_join else 0
    if size and size + len(run.scheduled) > MAX_ELEMENT_STEPS:
        message = f"With its elements, the run would pass the limit of {MAX_ELEMENT_STEPS:,} steps."
        raise _failure(Code.FOR_EACH_TOO_MANY, message, "Split the list over several runs.")
    return ev.StepExpanded(step=name, indexes=kept)


def gathered(run: RunState, name: str, most_bytes: float = MAX_GATHERED_BYTES) -> ev.Event:
    """Called when every element has settled, or when too many have failed and others wait."""
    if unstarted := run.next_unstarted(name):
        reason = "another element failed"
        return ev.StepSkipped(**key_of(unstarted), kind="element_failed", reason=reason)
    step = run.plan.steps[name]
    ends = [run.settled[Work(name, index)] for index in run.fan_outs[name].indexes]
    failures = [
        {"index": end.event.index, "error": end.event.error["message"]}
        for end in ends
        if isinstance(end.event, ev.StepFailed)
    ]
    if len(failures) > step.tolerated_failures(len(ends)):
        raise _too_many_failed(step, failures, len(ends))
    output: JsonObject = {"results": [_result(run, end) for end in ends], "failures": failures}
    if run.plan.readers.is_read(name, "rows"):
        items, kept = list_of(run, name).value, (e for e in ends if not e.setbacks.refusals)
        output["rows"] = [_row(step, items[end.event.index], end) for end in kept]
    sizes = accumulate(
        len(compact(each).encode()) for each in (*output["results"], *output.get("rows", ()))
    )
    if any(size > most_bytes for size in sizes):
        message = f"Its elements ran, but their results pass the limit of {most_bytes // MIB} MiB."
        hint = "Have each give less, such as a file's path, or split the list over several runs."
        raise _failure(Code.FOR_EACH_TOO_LARGE, message, hint)
    if run.plan.readers.has_gate_within(name):
        output["refused"] = [end.event.index for end in ends if end.setbacks.refusals]
    return ev.StepCompleted(step=name, output=output)


def _row(step: Step, item: Json, end: Settlement) -> JsonObject:
    """An element's item with its result. Only a field that the author named replaces a column."""
    row, added = item if isinstance(item, dict) else {"item": item}, dict(end.output or {})
    has_schema = step.output_schema is not None or step.input_schema is not None
    is_free_answer = step.is_plain_text or (step.execution == "agent" and not has_schema)
    unchosen = set(added) if is_free_answer or isinstance(step.action, Data | Command) else set()
    if step.on_item_failure == "continue" and "error" not in added:
        # Each row has it, so that a table's header is the same in every run.
        added["error"] = (
            end.event.error["message"] if isinstance(end.event, ev.StepFailed) else None
        )
        unchosen.add("error")
    taken = unchosen & row.keys()
    return row | {beside_column(step.name, n) if n in taken else n: it for n, it in added.items()}


def _too_many_failed(step: Step, failures: list[JsonObject], elements: int) -> RealmError:
    message = f"Element {Work(step.name, failures[0]['index'])} failed: {failures[0]['error']}"
    hint = "To go on past a failed element, set 'on_item_failure: continue'."
    if step.on_item_failure == "continue":
        limit = "" if len(failures) == elements else f", and max_failures is {step.max_failures}"
        message = f"{len(failures)} of {elements} elements failed{limit}. {message}"
        hint = "Mend the cause, then resume the run. Completed elements are kept."
    return _failure(Code.FOR_EACH_ELEMENT_FAILED, message, hint)


def _result(run: RunState, end: Settlement) -> Json:
    """A refused element has none, unless its group's `outputs` tell the choice."""
    if refusals := end.setbacks.refusals:
        given_out = run.plan.readers.given_out_by(run.plan.steps[end.event.step])
        if not given_out.issuperset(map(unnumbered, refusals)):
            return None
    return end.output


def is_needed(run: RunState, name: str) -> bool:
    """False for a step of a scope that was never opened, or of a round after the last."""
    scope = next(iter(scopes_of(name) if run.plan.has_groups else ()), None)
    if scope is None:
        return True
    is_used = run.plan.steps[scope.group].uses and own_name(name) != WITH
    opener = scope.member(WITH) if is_used else join_of(scope.group, (scope.round or 1) - 1)
    end = run.settled[Work(opener)]
    return end.status == "completed" and not (scope.round and end.output["converged"])


def joined(run: RunState, work: Work) -> ev.Event:
    """Closes a scope. Once a group has converged, failed or been skipped, later joins say so."""
    step, key = run.plan.steps[work.step], key_of(work)
    before = run.settled[Work(step.depends_on[0])]
    if isinstance(before.event, ev.StepSkipped):
        return ev.StepSkipped(**key, kind=before.event.kind, reason=before.event.reason)
    if isinstance(before.event, ev.StepFailed):
        return ev.StepFailed(**key, error=before.event.error)
    if step.for_each and work.element is None:
        return expanded(run, work.step)
    if step.round and before.output["converged"]:
        return _with_outputs(run, work, before.output)
    members = step.depends_on[1:] if work.element is None else run.plan.awaited(work)
    if failure := next(filter(None, map(run.unrecovered_failure, members)), None):
        message = f"Step '{failure.step}' failed: {failure.error['message']}"
        return ev.StepFailed(**key, error=failure.error | {"message": message})
    outputs = {
        own_name(member): run.settled[Work(member)].output
        for member in members
        if run.settled[Work(member)].has_output and not run.plan.steps[member].is_scaffolding
    }
    if step.round:
        outputs |= {"rounds": step.round.number, "converged": _has_converged(run, work)}
    return _with_outputs(run, work, outputs)


def _has_converged(run: RunState, work: Work) -> bool:
    step, refusals = run.plan.steps[work.step], refusals_within(run, work)
    if not step.until:
        return False
    try:
        if not (text := false_among(run, work, step.until)):
            return True
    except RealmError:
        if refusals:  # The step that `until` reads was skipped for it.
            return False
        raise
    is_last = not step.is_scaffolding
    if is_last and not (refusals - run.handled or run.plan.readers.is_read(step.name, "converged")):
        assert step.round
        message = f"Its 'until' held in none of its {step.round.number} rounds: {text} is false."
        hint = f"Raise 'max'. To go on anyway, test '{own_name(step.name)}.converged' after it."
        raise _failure(Code.REPEAT_NOT_CONVERGED, message, hint)
    return False


def _with_outputs(run: RunState, work: Work, by_name: JsonObject) -> ev.Event:
    step, output = run.plan.steps[work.step], _output(run, work, by_name)
    is_loop = step.round and not step.is_scaffolding
    if (
        is_loop
        and run.plan.readers.is_read(step.name, "history")
        and not run.plan.has_own_history(step.name)
    ):
        joins = (Work(join_of(step.name, number)) for number in range(1, by_name["rounds"]))
        earlier = [_output(run, work, run.settled[join].output, "omit") for join in joins]
        output = output | {"history": [*earlier, output]}
    return ev.StepCompleted(**key_of(work), output=output)


def _output(run: RunState, work: Work, by_name: JsonObject, gaps: Gaps = "fail") -> JsonObject:
    """The output of one round or element, of which `by_name` has the steps' outputs."""
    step = run.plan.steps[work.step]
    if step.outputs is None:
        return by_name
    rounds = {key: by_name[key] for key in ("rounds", "converged") if step.round}
    is_refused = any(run.settled[Work(name)].setbacks.refusals for name in run.plan.awaited(work))
    scope = Scope(work.step, rounds.get("rounds"), work.element)
    return outputs_in(run, scope, "omit" if is_refused else gaps) | rounds


def _failure(code: Code, message: str, hint: str) -> RealmError:
    return RealmError(Diagnostic(code, message, hint))
