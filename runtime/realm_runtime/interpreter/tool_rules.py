"""Whether a model's call may be made. What cannot be decided is not allowed."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from realm_compiler.program.settings import ToolRule
from realm_grammar.conditions import compiled
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.evaluation.strict import decided
from realm_grammar.values import Json, JsonObject, compact
from realm_runtime.codes import Code
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.maps import mapped
from realm_runtime.interpreter.marks import compares_mark
from realm_runtime.interpreter.scope import Visible
from realm_runtime.interpreter.state import RunState


def bound(run: RunState, work: Work, rule: ToolRule) -> JsonObject | Diagnostic:
    what = f"the 'bind' of tool '{rule.tool}'"
    try:
        # At a fixed time, so that what a person approved is what is sent.
        values = mapped(run, work, rule.bind, what, at=run.entries[0].at)
    except RealmError as error:
        return replace(error.diagnostic, code=Code.ARGUMENT_REFUSED)
    if (name := next(_absent(rule.bind, values), None)) is None:
        return values
    message = f"'{name}' of {what} has no value."
    hint = "Supply the value, or give it a fallback with $first, and start a new run."
    return Diagnostic(Code.ARGUMENT_REFUSED, message, hint)


def broken_rule(run: RunState, work: Work, rule: ToolRule, arguments: JsonObject) -> str | None:
    if rule.max_calls and run.calls_made[work, rule.tool] >= rule.max_calls:
        return f"max_calls: {rule.max_calls}"
    broken = (text for text in rule.allow if not _decided(run, work, text, arguments))
    return next((f"allow: {text}" for text in broken), None)


def needs_approval(run: RunState, work: Work, rule: ToolRule, arguments: JsonObject) -> bool:
    if isinstance(rule.ask, bool):
        return rule.ask
    return _decided(run, work, rule.ask, arguments) is not False


def repeats_doubt(run: RunState, work: Work, tool: str, shown: Json) -> bool:
    """Whether a like call was sent, by any step of the run or its sources, and got no result."""
    others = {claim.fence for other, claim in run.claims.items() if other != work}
    return any(call.tool == tool and _are_alike(call.args, shown) for call in run.doubts(others))


def _are_alike(one: JsonObject, other: JsonObject) -> bool:
    """A second try may add an option or change a number. Text is what names the thing acted on."""
    shared = one.keys() & other.keys()
    texts = [key for key in shared if isinstance(one[key], str)]
    return all(one[key] == other[key] for key in texts or shared)


def answer_to(run: RunState, work: Work, call_id: str, tool: str) -> ev.CallAnswered | None:
    """A person's word on this call, if it has not been acted on."""
    gate = run.held_calls.get(work)
    if not (gate and isinstance(gate.opened, ev.CallHeld) and not gate.is_spent):
        return None
    is_it = (gate.opened.call_id, gate.opened.tool) == (call_id, tool)
    return gate.answer if is_it and isinstance(gate.answer, ev.CallAnswered) else None


def why_forbidden(run: RunState, call: ev.ToolCalled | ev.CallHeld) -> str | None:
    """Say why the step's rules forbid a call as it is recorded, if they do."""
    work, rule = call.work, run.plan.steps[call.step].rule_for(call.tool)
    if isinstance(call, ev.CallHeld) and call.is_repeat:
        return None if repeats_doubt(run, work, call.tool, call.args) else "it repeats no call"
    if rule is None:
        return "no rule asks for that" if isinstance(call, ev.CallHeld) else None
    values = bound(run, work, rule)
    if isinstance(values, Diagnostic) or not isinstance(call.args, dict):
        return "its arguments cannot be made"
    for name, value in values.items():
        if name not in call.args or not _is_shown_as(value, call.args[name]):
            return f"its argument '{name}' is not the bound one"
    bound_names = {name.casefold() for name in values}
    if aliases := [name for name in call.args.keys() - values if name.casefold() in bound_names]:
        return f"its argument '{aliases[0]}' stands beside the bound one"
    if broken := broken_rule(run, work, rule, call.args | values):
        return f"it breaks the rule {broken}"
    is_asked = needs_approval(run, work, rule, call.args | values)
    if isinstance(call, ev.CallHeld):
        return None if is_asked else "no rule asks for that"
    answer = answer_to(run, work, call.call_id, call.tool)
    if answer and answer.choice == "approve":
        shown = getattr(run.held_calls[work].opened, "args", None)
        return None if compact(shown) == compact(call.args) else "a person approved other arguments"
    return "no person has approved it" if is_asked else None


def _decided(run: RunState, work: Work, text: str, arguments: JsonObject) -> bool | None:
    tree, data = compiled(text), Visible(run, work, arguments=arguments)
    return None if compares_mark(tree, data, run.marks) else decided(tree, data)


def _absent(written: Mapping[str, Json], values: JsonObject) -> Iterator[str]:
    for name, part in written.items():
        if name not in values:
            yield name
        elif isinstance(part, Mapping) and not any(key.startswith("$") for key in part):
            yield from (f"{name}.{inner}" for inner in _absent(part, values[name]))


def _is_shown_as(value: Json, shown: Json) -> bool:
    """The record has a mark in place of each secret."""
    if "[REDACTED]" not in (text := compact(shown)):
        return compact(value) == text
    first, *middle, last = text.replace('"', "").split("[REDACTED]")
    whole, at = compact(value).replace('"', ""), len(first)
    for piece in middle:
        if (at := whole.find(piece, at)) < 0:
            return False
        at += len(piece)
    return whole.startswith(first) and whole[at:].endswith(last)
