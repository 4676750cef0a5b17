"""What an agent step with no schema is asked for: plain text, or the fields that others need."""

from collections.abc import Iterator
from typing import NamedTuple

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.declarations.parts import DeclaredStep
from realm_compiler.program.names import own_name
from realm_compiler.schemas import normalised
from realm_grammar import expressions as ex
from realm_grammar.conditions import conjuncts
from realm_grammar.values import JsonObject

_RESOURCES = ("context", "resources")
_OF_A_GATE = ("choice", "note", "data")
_TEXT = normalised({"type": "object", "required": ["text"], "properties": {"text": {}}})


class _Need(NamedTuple):
    path: tuple[str, ...]
    """It begins with the name of a step."""
    type: str | None = None
    decides: bool = False
    """It is read to decide whether the reader runs."""


def implied_answers(workflow: Analysed) -> dict[str, JsonObject]:
    """By the agent step's name, the fields of the plan that say what it is asked for."""
    bare = {name for name, step in workflow.steps.items() if _takes_any_answer(step)}
    if not bare or workflow.origin == "agent":
        return {}
    single = {name for name in bare if workflow.steps[name].fields.for_each is None}
    found: dict[str, JsonObject] = {
        name: {"input_schema": normalised(schema)}
        for name, schema in _implied_schemas(workflow, single).items()
    }
    reads = list(_reads(workflow))
    read = _open_to_code(workflow) | {name for name, _ in reads}
    passed_on = {name for name, is_whole in reads if is_whole}
    for name in bare:
        asked, step = workflow.outputs.asked[name], workflow.steps[name]
        around = (entry.shown_name for entry in workflow.entries_around(step))
        is_unread = not asked and read.isdisjoint((name, *around)) and not step.fields.check
        if (
            (asked == {"text"} and name not in passed_on) or is_unread
        ) and not step.fields.structured_output:
            found[name] = {"is_plain_text": True} | ({"input_schema": _TEXT} if asked else {})
    return found


def _reads(workflow: Analysed) -> Iterator[tuple[str, bool]]:
    """Each step that is read for fields that its model may choose, and whether it is read whole.

    A file, a request or a row would be no better for fields that the model had made up.
    """
    for step in (*workflow.steps.values(), workflow.outputs_block):
        for read in () if step.data_settings else workflow.reads_of(step):
            if "rows" not in read.path.segments[1:] or own_name(read.name) == "rows":
                is_whole = read.path.segments[-1] == own_name(read.name)
                yield read.name, is_whole and not read.has_fallback


def _open_to_code(workflow: Analysed) -> set[str]:
    """The steps whose outputs are passed on unnamed, or are open to code or to a caller."""
    steps, dag = [*workflow.steps.values(), workflow.outputs_block], workflow.dag
    reads_all = any(use.path.segments == _RESOURCES for s in steps for _, use in s.template_uses)
    is_open = workflow.is_used and workflow.fields.outputs is None
    if reads_all or is_open or any(step.outcomes and step.fields.handler for step in steps):
        return set(workflow.steps)
    read, before_code = set[str](), 0
    for name, step in workflow.steps.items():
        if step.fields.handler:
            before_code |= dag.ancestor_bits(name)
        elif step.fields.execution == "auto" and step.role == "step" and not step.acts:
            passes_on = step.fields.output_map is None and not step.fields.wait_for
            read.update(step.fields.depends_on if passes_on else ())
    return read | {name for name in dag.names if before_code & workflow.certainty.bit(name)}


def _implied_schemas(workflow: Analysed, bare: set[str]) -> dict[str, JsonObject]:
    """A reader that may be skipped after the step demands nothing of it."""
    dag, bit = workflow.dag, workflow.certainty.bit
    doubtful = sum(bit(name) for name, step in workflow.steps.items() if _may_stop(step))
    schemas: dict[str, JsonObject] = {}
    for reader in (*workflow.steps.values(), workflow.outputs_block):
        for need in _needs(workflow, reader):
            if (name := workflow.step_named(need.path[0], reader)) not in bare:
                continue
            way = 0
            if reader.role not in ("outputs", "end"):
                way = dag.ancestor_bits(reader.name) | (0 if need.decides else bit(reader.name))
            is_sure = not way & doubtful & ~(dag.ancestor_bits(name) | bit(name))
            is_answered = workflow.steps[name].is_gated and need.path[1] in _OF_A_GATE
            if is_sure and not is_answered:
                _require(schemas.setdefault(name, {"type": "object"}), need.path[1:], need.type)
    return schemas


def _takes_any_answer(step: DeclaredStep) -> bool:
    fields = step.fields
    return fields.execution == "agent" and fields.input_schema is None is fields.output_schema


def _may_stop(step: DeclaredStep) -> bool:
    has_rule = step.fields.trigger_rule not in (None, "all_success")
    return step.role != "end" and (has_rule or any(step.condition_texts()))


def _needs(workflow: Analysed, step: DeclaredStep) -> Iterator[_Need]:
    for keys, use in step.template_uses:
        if use.always_needed and "$first" not in keys:
            path = workflow.long_form(use.path.segments, step, keys)
            if path[:2] == _RESOURCES and path[3:]:
                whole = getattr(step.templates[keys], "body", ()) if keys == ("for_each",) else ()
                yield _Need(path[2:], "array" if use.path in whole else None)
    conditions = workflow.conditions.get(step.name, [])
    # A later test may be guarded by an earlier one, and one for null allows for absence.
    for first in [next(conjuncts(each.tree)) for each in conditions[:1]]:
        is_safeguard = step.fields.execution == "guard" or (
            step.is_gated and step.gate_key != "confirm"
        )
        tests = list(_tests_in(first))
        optional = {path for test in tests if _is_for_null(test) for path in _paths(test)}
        for test in tests:
            if is_safeguard or not isinstance(test, ex.Path):
                needed = (path for path in _paths(test) if path[1:] and path not in optional)
                type = _compared_type(test, is_safeguard)
                yield from (_Need(path, type, decides=True) for path in needed)


def _tests_in(node: ex.Expression) -> Iterator[ex.Expression]:
    """Those that no other part can make needless by being false."""
    match node:
        case ex.Not(operand):
            yield from _tests_in(operand)
        case ex.Binary("or", left, right):
            yield from (*_tests_in(left), *_tests_in(right))
        case ex.Binary("and", left):
            yield from _tests_in(left)
        case _:
            yield node


def _is_for_null(test: ex.Expression) -> bool:
    """Whether the test allows for a value that is absent."""
    if isinstance(test, ex.Is) or (isinstance(test, ex.Filter) and test.name == "default"):
        return True
    is_own = isinstance(test, ex.Binary) and ex.is_null_test(test)
    return is_own or any(map(_is_for_null, test.children))


def _paths(test: ex.Expression) -> list[tuple[str, ...]]:
    return [path.segments for path in ex.paths_in(test)]


def _compared_type(test: ex.Expression, is_safeguard: bool) -> str | None:
    """Where a gate or a guard rests on it, an answer of another type must not pass for a no."""
    match test:
        case ex.Binary("<" | "<=" | ">" | ">=", ex.Path(), ex.Path() | ex.Literal()):
            return "number"
        case ex.Binary("==" | "!=", ex.Path(), ex.Literal(value)) if is_safeguard:
            return ex.json_type(value)
    return None


def _require(schema: JsonObject, path: tuple[str, ...], type: str | None) -> None:
    for depth, key in enumerate(path):
        if key.isdecimal():  # It may be a list's index, or a map's key.
            return
        if depth:
            schema["type"] = "object"
        schema["required"] = sorted({*schema.get("required", ()), key})
        schema = schema.setdefault("properties", {}).setdefault(key, {})
    if type:
        schema["type"] = type
