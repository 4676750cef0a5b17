"""`for_each` names a list, on a step whose output no gate reviews."""

from collections.abc import Iterator

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.analysis.template_types import listed_by
from realm_compiler.checks.kinds import without_effect
from realm_compiler.declarations.parts import DeclaredStep
from realm_compiler.program.names import LET, own_name
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, SetValue
from realm_grammar.input_maps import Fixed, Formula, parse_value
from realm_grammar.templates import Template, reads_clock, uses

_ROOTS = ("run", "context", "workflow", "previous", "index", "loop", "true", "false", "null")


def check_for_each(workflow: Analysed) -> Iterator[Diagnostic]:
    for step in workflow.to_check:
        if step.fields.item_name:
            yield from _check_item_name(workflow, step, step.fields.item_name)
        if step.role == "let":
            yield from _check_let_name(workflow, step)
        if step.fields.for_each is None:
            continue
        if step.fields.once_by:
            yield from _check_key(step)
        template = step.templates.get(("for_each",))
        if not isinstance(parse_value(step.fields.for_each), Formula | Fixed):
            message = "'for_each' takes a fixed list or one expression, and not a template"
            hint = "Write an expression that gives the list, such as '[params.a, params.b]'."
            yield step.fault(Code.INVALID_INPUT_MAP, step.place("for_each"), message, hint)
        elif isinstance(template, Template) and reads_clock(template):
            message = "'for_each' cannot read the clock"
            hint = "Make the list in an earlier step's 'output_map'."
            yield step.fault(Code.INVALID_INPUT_MAP, step.place("for_each"), message, hint)
        elif "array" not in (listed := listed_by(workflow, step)).kinds:
            message = f"'for_each' needs a list, but '{step.fields.for_each}' is {listed}"
            yield step.fault(Code.LOOP_WRONG_TYPE, step.place("for_each"), message, "Name a list.")
        if step.is_gated and step.gate_key != "confirm":
            message = "a step with 'for_each' cannot be a gate"
            hint = (
                "To ask before each element, write 'confirm'. "
                "To review each result, put the step in a group with 'for_each'."
            )
            place = step.place(step.gate_key, on_key=True)
            yield step.fault(Code.KEY_NOT_ALLOWED, place, message, hint)
        goes_on = step.fields.on_item_failure == "continue" or "on_item_failure" in step.damaged
        if step.fields.max_failures is not None and not goes_on:
            yield without_effect(
                step,
                ("max_failures",),
                "'max_failures' has no effect, as the first failed element fails the step",
                "Add 'on_item_failure: continue'.",
            ).fixed_by(SetValue(step.place("on_item_failure"), "continue"))


def _check_key(step: DeclaredStep) -> Iterator[Diagnostic]:
    template = step.templates.get(("once_by",))
    if not isinstance(template, Template):
        return
    roots = {use.path.segments[0] for use in uses(template)}
    if roots.isdisjoint(("item", step.fields.item_name)) or reads_clock(template):
        message = "'once_by' must give an element the same key in every run"
        hint = "Read the element, and not the clock, as in 'once_by: item.id'."
        yield step.fault(Code.INVALID_VALUE, step.place("once_by"), message, hint)


def _check_let_name(workflow: Analysed, step: DeclaredStep) -> Iterator[Diagnostic]:
    name = own_name(step.name).removeprefix(LET)
    taken = {own_name(other) for other, each in workflow.steps.items() if each.role != "entry"}
    taken |= {each.fields.item_name or "item" for each in workflow.steps.values()}
    if name in (*_ROOTS, "params", "last_run", "args", *taken):
        message = f"'let' cannot have '{name}', which already names something"
        place = step.place("let", name, on_key=True)
        yield step.fault(Code.INVALID_VALUE, place, message, "Choose another name.")


def _check_item_name(workflow: Analysed, step: DeclaredStep, name: str) -> Iterator[Diagnostic]:
    if step.lacks("for_each"):
        message = "'as' has no effect without 'for_each'"
        yield without_effect(step, ("as",), message, "Add 'for_each', or remove it.")
    steps = (own_name(other) for other, each in workflow.steps.items() if each.role != "entry")
    is_a_step = name in steps if step.role == "entry" else False
    if (
        name in _ROOTS
        or is_a_step
        or name in workflow.element_names(step, own=False).keys() - {"item"}
    ):
        message = f"'as' cannot be '{name}', which already names something here"
        yield step.fault(Code.INVALID_VALUE, step.place("as"), message, "Choose another name.")
