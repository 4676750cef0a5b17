"""This module says what a plan can do: in which order, with which variables, and how often."""

import math
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from realm_compiler.program import actions
from realm_compiler.program.actions import Agent, Handler, Service, Tool
from realm_compiler.program.arguments import left_to_the_program, variables_in
from realm_compiler.program.names import scopes_of
from realm_compiler.program.plan import Plan, Step
from realm_compiler.program.settings import Command, Sandbox, ToolServer
from realm_compiler.schemas import with_defaults
from realm_grammar.expressions import MISSING
from realm_grammar.input_maps import Formula, Text, parse_map, resolve
from realm_grammar.templates import render
from realm_grammar.templates.rendering import compute
from realm_grammar.values import Json, JsonObject, texts_in


@dataclass(frozen=True, slots=True)
class WorstCase:
    """These are the most calls that one run can make."""

    tool_calls: int
    service_calls: int
    handler_calls: int
    agent_answers: int
    commands: int = 0
    """Checks count as commands."""


def worst_case(plan: Plan) -> WorstCase:
    """Every step counts, even those whose conditions exclude each other."""
    most: Counter[type] = Counter()
    for step in plan.step_list:
        times = runs(plan, step)
        # An agent step's `retry` repeats model requests, never tool calls.
        most[type(step.action)] += times * attempts(step) if step.acts else times
        most[Tool] += times * most_tool_calls(step)
        if step.check:
            most[actions.Command] += times * step.validation_exhaustion.threshold
        if isinstance(step.action, actions.Data):
            pages = step.request.get("pages") or {"max_pages": 1}
            most[Service] += times * attempts(step) * pages["max_pages"]
    return WorstCase(most[Tool], most[Service], most[Handler], most[Agent], most[actions.Command])


def runs(plan: Plan, step: Step) -> int:
    groups = (plan.steps[scope.group] for scope in plan.scopes(step.name))
    step = plan.steps[step.undoes or step.name]
    return math.prod(each.max_items for each in (step, *groups) if each.for_each)


def most_tool_calls(step: Step) -> int:
    own = [rule.max_calls if (rule := step.rule_for(tool)) else None for tool in step.tools]
    return min(step.max_tool_calls, sum(most or step.max_tool_calls for most in own))


def attempts(step: Step) -> int:
    return step.retry.max_attempts if step.retry else 1


def finalizers(plan: Plan) -> list[str]:
    """List the undos first, the latest step's at the top."""
    undos = [name for name in reversed(plan.dag.order) if plan.steps[name].undoes]
    return undos + [step.name for step in plan.step_list if step.on_outcome]


def waves(plan: Plan) -> list[list[str]]:
    """Put each step but the finalizers in the first wave that follows all its dependencies."""
    import networkx

    apart = set(finalizers(plan))
    ordered = (
        sorted(set(generation) - apart, key=plan.dag.position.__getitem__)
        for generation in networkx.topological_generations(plan.graph)
    )
    return [wave for wave in ordered if wave]


def server_variables(server: ToolServer) -> list[str]:
    """Return the environment variables that a server takes by `${NAME}`."""
    remote = [
        server.url,
        *server.headers.values(),
        *(server.auth.texts.values() if server.auth else ()),
    ]
    names = variables_in([*server.env.values(), *server.folders, *remote])
    left = left_to_the_program(server.command, server.args, server.env)
    for text, own in zip(server.args, left, strict=True):
        names |= variables_in([text]) - own
    return sorted(names)


def step_variables(plan: Plan, step: Step) -> list[str]:
    servers, command = plan.workflow_of(step.name).servers, step.program
    names = variables_in([*command.env.values(), command.cwd] if command else [])
    names |= variables_in(step.sandbox.folders if step.sandbox else ())
    names |= variables_in(text for _, text in texts_in(step.request, ()))
    return sorted(names.union(*(server_variables(servers[id]) for id in step.server_ids)))


def about_sandbox(sandbox: Sandbox) -> str:
    hosts = ["any host"] if sandbox.network is True else sandbox.network or ()
    listed = {"reads": sandbox.folders, "writes": sandbox.write, "reaches": hosts}
    return "; ".join(f"{verb} {', '.join(each) or 'nothing'}" for verb, each in listed.items())


def commands(plan: Plan) -> dict[str, Command]:
    """Return every command and check, by the name of its step."""
    return {step.name: step.program for step in plan.step_list if step.program}


def known_params(plan: Plan, given: JsonObject) -> dict[str, JsonObject]:
    """Return each workflow's params as far as `with` and `given` fix them before a run."""
    known = {"": with_defaults(plan.params_schema, given)}
    for step in plan.step_list:
        if isinstance(step.action, actions.With):
            path = plan.steps[scopes_of(step.name)[0].group].uses or ""
            data = {"run": {"params": known[plan.path_of(step.name)]}}
            made = resolve(parse_map(step.action.mapping), partial(_value, data))
            known.setdefault(path, with_defaults(step.output_schema, given | made))
    return known


def _value(data: JsonObject, leaf: Formula | Text) -> Json:
    if isinstance(leaf, Formula):
        return compute(leaf.text, leaf.tree, data, datetime.now(UTC), None).value
    rendered = render(leaf.text, data, now=datetime.now(UTC))
    return MISSING if rendered.problems else rendered.text
