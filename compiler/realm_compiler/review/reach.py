"""What a plan can do: in which order, with which variables, and how often at most."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from realm_compiler.arguments import left_to_the_program, variables_in
from realm_compiler.names import scopes_of
from realm_compiler.plan import Command, Plan, Step, ToolServer
from realm_compiler.schemas import with_defaults
from realm_grammar.expressions import MISSING
from realm_grammar.input_maps import Formula, Text, parse_map, resolve
from realm_grammar.templates import render
from realm_grammar.templates.rendering import compute
from realm_grammar.values import Json, JsonObject


@dataclass(frozen=True, slots=True)
class WorstCase:
    """The most calls that one run can make."""

    tool_calls: int
    service_calls: int
    handler_calls: int
    agent_answers: int
    commands: int = 0
    """With checks."""


def worst_case(plan: Plan) -> WorstCase:
    """Every step counts, even those whose conditions exclude each other."""
    steps = plan.step_list
    return WorstCase(
        # An agent step's `retry` repeats model requests, never tool calls.
        tool_calls=sum(runs(plan, s) * most_tool_calls(s) for s in steps if s.tools)
        + sum(_calls(plan, s) for s in steps if s.tool),
        service_calls=sum(_calls(plan, step) for step in steps if step.uses_service),
        handler_calls=sum(_calls(plan, step) for step in steps if step.handler),
        agent_answers=sum(runs(plan, step) for step in steps if step.execution == "agent"),
        commands=sum(_calls(plan, step) for step in steps if step.command)
        + sum(runs(plan, s) * s.validation_exhaustion.threshold for s in steps if s.check),
    )


def runs(plan: Plan, step: Step) -> int:
    groups = (plan.steps[scope.group] for scope in plan.scopes(step.name))
    return math.prod(each.max_items for each in (step, *groups) if each.for_each)


def most_tool_calls(step: Step) -> int:
    own = [rule.max_calls if (rule := step.rule_for(tool)) else None for tool in step.tools]
    return min(step.max_tool_calls, sum(most or step.max_tool_calls for most in own))


def attempts(step: Step) -> int:
    return step.retry.max_attempts if step.retry else 1


def _calls(plan: Plan, step: Step) -> int:
    return runs(plan, step) * attempts(step)


def finalizers(plan: Plan) -> list[str]:
    return [step.name for step in plan.step_list if step.execution == "finalizer"]


def waves(plan: Plan) -> list[list[str]]:
    """Each step but the finalizers, in the first wave that follows all its dependencies."""
    import networkx

    apart = set(finalizers(plan))
    ordered = (
        sorted(set(generation) - apart, key=plan.dag.position.__getitem__)
        for generation in networkx.topological_generations(plan.graph)
    )
    return [wave for wave in ordered if wave]


def server_variables(server: ToolServer) -> list[str]:
    """The environment variables that a server takes by `${NAME}`."""
    names = variables_in([*server.env.values(), server.cwd, server.url, *server.headers.values()])
    left = left_to_the_program(server.command, server.args, server.env)
    for text, own in zip(server.args, left, strict=True):
        names |= variables_in([text]) - own
    return sorted(names)


def step_variables(plan: Plan, step: Step) -> list[str]:
    servers, command = plan.home_of(step.name).servers, step.command or step.check
    names = variables_in([*command.env.values(), command.cwd] if command else [])
    return sorted(names.union(*(server_variables(servers[id]) for id in step.server_ids)))


def commands(plan: Plan) -> dict[str, Command]:
    """Every command and check, by its step."""
    return {step.name: each for step in plan.step_list if (each := step.command or step.check)}


def known_params(plan: Plan, given: JsonObject) -> dict[str, JsonObject]:
    """Each workflow's, before any step has run: what `with` makes of the caller's, else `given`."""
    known = {"": with_defaults(plan.params_schema, given)}
    for step in plan.step_list:
        if step.is_scaffolding and step.output_map is not None:
            path = plan.steps[scopes_of(step.name)[0].group].uses or ""
            data = {"run": {"params": known[plan.path_of(step.name)]}}
            made = resolve(parse_map(step.output_map), partial(_value, data))
            known.setdefault(path, with_defaults(step.output_schema, given | made))
    return known


def _value(data: JsonObject, leaf: Formula | Text) -> Json:
    if isinstance(leaf, Formula):
        return compute(leaf.text, leaf.tree, data, datetime.now(UTC), None).value
    rendered = render(leaf.text, data, now=datetime.now(UTC))
    return MISSING if rendered.problems else rendered.text
