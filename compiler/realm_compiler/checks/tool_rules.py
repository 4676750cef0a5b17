"""A tool's rules parse, read what will be there, and name arguments that the tool has."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.analysis.maps import argument_type
from realm_compiler.analysis.references import Scope
from realm_compiler.analysis.template_types import Typer
from realm_compiler.checks.conditions import syntax_fault, with_misreadings
from realm_compiler.checks.pinned_tools import misfits
from realm_compiler.declarations.parts import DeclaredStep
from realm_compiler.files.lock import argument_names
from realm_compiler.schemas.types import Member, Type
from realm_grammar import expressions as ex
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.documents.steps import ToolRuleDocument
from realm_grammar.input_maps import MapFault
from realm_grammar.values import JsonObject


def check_tool_rules(workflow: Analysed) -> Iterator[Diagnostic]:
    for step in workflow.to_check:
        if step.tool_rules:
            yield from _check_listed_once(step)
            yield from _check_conditions(workflow, step)
            for index, rule in step.tool_rules.items():
                yield from _check_bound(workflow, step, index, rule)


def check_labels(workflow: Analysed) -> Iterator[Diagnostic]:
    written = (label for step in workflow.steps.values() for label in step.tool_labels)
    listed = {tool for label in written for tool in workflow.pins.meant_by(label)}
    for server in workflow.servers:
        prefix = f"{server.fields.id}:"
        own = [label.removeprefix(prefix) for label in listed if label.startswith(prefix)]
        unlabelled = [name for name in own if name not in server.fields.labels]
        for name in server.fields.labels:
            if name in own or workflow.pinned(prefix + name):
                continue
            if guess := workflow.speller.nearest(name, unlabelled):
                place = server.place("labels", name, on_key=True)
                message = f"no step lists the tool '{prefix}{name}', which has labels"
                hint = f"Write '{guess}' here, or give '{guess}' labels of its own."
                fault = server.fault(Code.KEY_WITHOUT_EFFECT, place, message, hint)
                yield replace(fault, did_you_mean=guess)


def _check_listed_once(step: DeclaredStep) -> Iterator[Diagnostic]:
    ruled, seen = {rule.tool for rule in step.tool_rules.values()}, Counter[str]()
    for index, label in enumerate(step.tool_labels):
        seen[label] += 1
        if label in ruled and seen[label] == 2:
            message, hint = f"the tool '{label}' has rules, and is listed twice", "Make one entry."
            yield step.fault(Code.INVALID_VALUE, step.place("tools", index), message, hint)


def _check_conditions(workflow: Analysed, step: DeclaredStep) -> Iterator[Diagnostic]:
    for keys, tree in workflow.rule_conditions(step).items():
        if isinstance(tree, ex.SyntaxFault):
            yield syntax_fault(step, keys, keys[2], tree)
            continue
        rule = step.tool_rules[int(keys[1])]
        scope, written = scope_of_rule(workflow, rule), getattr(rule, str(keys[2]))
        typer = Typer(workflow, step, keys, "condition")
        typer.expression(tree, scope)
        for fault in with_misreadings(
            typer, tree, written[keys[3]] if keys[3:] else written, scope
        ):
            # A rule has its own answer to a value that is absent.
            if fault.code != Code.WHEN_PATH_UNCERTAIN:
                yield fault


def scope_of_rule(workflow: Analysed, rule: ToolRuleDocument) -> Scope:
    return Scope({"args": _type_of_arguments(_schema_of(workflow, rule))})


def _check_bound(
    workflow: Analysed, step: DeclaredStep, index: int, rule: ToolRuleDocument
) -> Iterator[Diagnostic]:
    schema = _schema_of(workflow, rule)
    if not schema or any(isinstance(leaf, MapFault) for leaf in step.map_leaves):
        return
    for misfit in misfits(schema, rule.bind, partial(argument_type, workflow, step)):
        if misfit.keys:  # What is not bound is the model's to give.
            place = step.place("tools", index, "bind", *misfit.keys, on_key=misfit.on_key)
            message, hint = (
                f"the tool '{rule.tool}' {misfit.message}",
                misfit.hint.replace("the step's 'input_map'", "'bind'"),
            )
            yield step.fault(Code.TOOL_ARGUMENT_MISFIT, place, message, hint, misfit.guess)


def _schema_of(workflow: Analysed, rule: ToolRuleDocument) -> JsonObject | None:
    tool = workflow.pinned(rule.tool)
    return tool.input_schema if tool else None


def _type_of_arguments(schema: JsonObject | None) -> Type:
    type, names = Type.of(schema), argument_names(schema) if schema else None
    if names is None:
        return type
    members = {name: Member(found.type, "sure") for name in names if (found := type.member(name))}
    return replace(Type.record({}), added=members)
