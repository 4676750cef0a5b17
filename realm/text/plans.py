"""A plan, and the difference between two, as lines for a reviewer."""

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import assert_never

from realm.text.plain import counted
from realm_compiler.program import actions
from realm_compiler.program.names import is_let, scopes_of, unnumbered
from realm_compiler.program.plan import Plan, Step
from realm_compiler.program.settings import Command, Gate, ToolServer
from realm_compiler.review.difference import Difference
from realm_compiler.review.reach import (
    about_sandbox,
    attempts,
    commands,
    finalizers,
    step_variables,
    waves,
    worst_case,
)
from realm_compiler.review.summary import limits, next_ticks
from realm_grammar.values import compact

_LIMITS = {
    "max_cost": "{:g} USD",
    "max_tokens": "{:,} tokens",
    "max_unpriced_tokens": "{:,} tokens where the price is unknown",
    "timeout": "{:,g} s",
}
_SHORT_DIGEST = len("sha256:") + 12


def plan_lines(plan: Plan, inferred: Mapping[str, Sequence[str]] | None = None) -> Iterator[str]:
    yield f"{plan.id} (version {plan.version}): {plan.name}"
    yield plan.digest
    if when := plan.schedule:
        coming = (f"{datetime.fromisoformat(it):%a %Y-%m-%d %H:%M %z}" for it in next_ticks(plan))
        yield from _section(f"Schedule: {when['cron']} in {when['timezone']}. Next ticks", coming)
    for number, wave in enumerate(waves(plan), 1):
        yield from _section(f"Wave {number}", _steps(plan, wave))
    yield from _section("Finalizers", _steps(plan, finalizers(plan)))
    read = {
        unnumbered(name): ", ".join(other for other in others if not is_let(other))
        for name, others in (inferred or {}).items()
        if not is_let(name)
    }
    lines = (f"{name}: reads {others}" for name, others in read.items() if others)
    yield from _section("Inferred dependencies", lines)
    gates = (f"{step.name}: {_gate(step.gate)}" for step in plan.step_list if step.gate)
    yield from _section("Gates", gates)
    hooks = (
        f"{name}: {it.get('path', f'/{plan.id}/{name}')} (auth {it['auth']['mode']})"
        for name, it in plan.events.items()
    )
    yield from _section("Webhooks of events", hooks)
    parts = {f" (of {path})" if path else "": part for path, part in plan.parts.items()}
    servers = (
        f"{server.id}{of}: {server.url or _server(server)}"
        for of, part in parts.items()
        for server in part.mcp_servers
    )
    yield from _section("Tool servers", servers)
    yield from _section(
        "Commands", (f"{name}: {describe_command(c)}" for name, c in commands(plan).items())
    )
    yield from _section(
        "Extensions", (e + of for of, part in parts.items() for e in part.extensions)
    )
    most = worst_case(plan)
    yield ""
    yield f"Limits of a run: {', '.join(_LIMITS[k].format(v) for k, v in limits(plan).items())}."
    if any(step.for_each or step.round for step in plan.step_list):
        yield f"At most {counted(most.agent_answers, 'answer')} from agents."
    if most.commands:
        yield f"At most {counted(most.commands, 'command')}, checks included."
    yield (
        f"At most {counted(most.tool_calls, 'tool call')}, "
        f"{counted(most.service_calls, 'service call')} "
        f"and {counted(most.handler_calls, 'handler call')}."
    )


def difference_lines(found: Difference) -> Iterator[str]:
    if found.workflow:
        yield f"workflow  {', '.join(found.workflow)}"
    yield from (f"added     {name}" for name in found.added)
    yield from (f"removed   {name}" for name in found.removed)
    for name, keys in found.changed.items():
        yield f"changed   {name}: {', '.join(keys)}"
    for name, dependencies in found.affected.items():
        yield f"affected  {name}: through {', '.join(dependencies)}"
    if found.widened:
        yield "It can now do more:"
    yield from (f"  {name}: {what}" for name, changes in found.widened.items() for what in changes)


def _step_facts(plan: Plan, step: Step) -> list[tuple[str, str]]:
    """When the step runs and what it may touch, each with its label."""
    facts = (*_when_it_runs(step), *_what_it_does(plan, step))
    return [(label, text) for label, text in facts if text]


def steps_as_written(plan: Plan) -> Iterator[tuple[str, Step, list[tuple[str, str]]]]:
    """With their names and facts: a loop's steps once, and a group before its own."""
    for step in plan.step_list:
        scopes = scopes_of(step.name) if plan.has_groups else ()
        if any((scope.round or 1) > 1 for scope in scopes):
            continue
        if step.is_entry and step.round:
            group = plan.steps[step.round.group]
            facts = [*_when_it_runs(step), ("runs", about_group(group))]
        elif step.is_join or step.is_scaffolding:
            continue
        else:
            group, facts = step, [*_when_it_runs(step), *_what_it_does(plan, step)]
        waits_for = (name for name in step.depends_on if not plan.steps[name].is_scaffolding)
        facts[0] = "after", ", ".join(map(plan.own_name, waits_for))
        name = unnumbered(group.name) if plan.has_groups else group.name
        yield name, group, [(label, text) for label, text in facts if text]


def kind_of(step: Step) -> str:
    """Name what a step does, in one word."""
    if step.gate and not step.gate.before:
        return "gate"
    if isinstance(step.action, actions.Wait):
        return "event" if step.event else "wait"
    if step.is_finalizer or not isinstance(step.action, actions.Call):
        return "undo" if step.undoes else step.execution
    return step.action.noun


def about_group(group: Step) -> str:
    facts = (
        group.uses and f"uses {group.uses}",
        group.for_each and f"for each of {group.for_each}, at most {group.max_items}",
        group.once_by and f"once by {group.once_by}",
        group.round and f"up to {counted(group.round.number, 'round')}",
        group.until and f"until {' and '.join(group.until)}",
    )
    return ", ".join(fact for fact in facts if fact) or "group"


def _section(heading: str, lines: Iterable[str]) -> list[str]:
    body = [f"  {line}" for line in lines]
    return ["", heading, *body] if body else []


def _steps(plan: Plan, names: Iterable[str]) -> Iterator[str]:
    for name in names:
        step = plan.steps[name]
        yield f"{name} [{step.execution}] {plan.step_digests[name][:_SHORT_DIGEST]}"
        yield from (f"  {label}: {text}" for label, text in _step_facts(plan, step))


def _when_it_runs(step: Step) -> Iterator[tuple[str, str | None]]:
    yield "after", ", ".join(step.depends_on)
    yield "also if skipped", ", ".join(step.optional)
    if step.trigger_rule != "all_success":
        yield "trigger rule", step.trigger_rule
    yield "recovers", "the failures before it" if step.recovers else ""
    yield "undoes", step.undoes
    yield "on outcome", ", ".join(step.on_outcome)
    yield from (("when", condition) for condition in step.when)
    yield from (("precondition", condition) for condition in step.preconditions)
    yield from (("abort unless", condition) for condition in step.abort_unless)


def _what_it_does(plan: Plan, step: Step) -> Iterator[tuple[str, str | None]]:
    if step.for_each:
        kept = f", where {' and '.join(step.where)}" if step.where else ""
        yield "for each", f"{step.for_each} (at most {step.max_items}){kept}"
    yield "once by", step.once_by
    if step.on_item_failure == "continue":
        limit = "all but one" if step.max_failures is None else step.max_failures
        yield "elements that may fail", str(limit)
    yield "uses", step.uses
    if step.until:
        yield "until", " and ".join(step.until)
    if step.model:
        yield "model", step.model
    if step.tools:
        yield "tools", f"{', '.join(step.tools)} (at most {counted(step.max_tool_calls, 'call')})"
    for rule in step.tool_rules:
        yield from (
            (rule.tool, f"binds {name} to {to if isinstance(to, str) else compact(to)}")
            for name, to in rule.bind.items()
        )
        yield from ((rule.tool, f"allows only {condition}") for condition in rule.allow)
        if rule.ask:
            yield rule.tool, "asks a person" + ("" if rule.ask is True else f" if {rule.ask}")
        if rule.max_calls:
            yield rule.tool, f"at most {counted(rule.max_calls, 'call')}"
    does, variables = _action(plan, step), ("variables", ", ".join(step_variables(plan, step)))
    yield from (variables, does) if step.program else (does, variables)
    if step.check:
        yield "protects", ", ".join(step.check.protect)
    if sandbox := step.any_sandbox:
        yield "sandbox", about_sandbox(sandbox)
    if step.program and not step.sandbox:
        yield "sandbox", f"none, so its {step.program_key} can do all that you can"
    if attempts(step) > 1:
        yield (
            "attempts",
            f"at most {attempts(step)}" + (" for each element" if step.for_each else ""),
        )
    if step.gate:
        yield "confirm" if step.asks_first else "gate", ", ".join(step.gate.choices)


def _action(plan: Plan, step: Step) -> tuple[str, str | None]:
    match action := step.action:
        case actions.Service(name, method, operation):
            adapter = plan.workflow_of(step.name).services[name].adapter
            return "service", f"{name} (adapter {adapter}), {method} {operation}"
        case actions.Command() | actions.Agent():
            return step.program_key, describe_command(step.program) if step.program else None
        case actions.Write(name) if action.written.get("append"):
            return "append", name
        case actions.Http(name) if pages := step.request.get("pages"):
            return "request", f"{name} (at most {counted(pages['max_pages'], 'page')})"
        case actions.Call():
            return action.noun, action.name
        case actions.WaitFor(_, event, key):
            limit = f"at most {action.timeout}" if action.timeout else "no timeout"
            return "wait for", f"{event} with the key {key} ({limit})"
        case actions.Wait(seconds):
            return "wait", f"{seconds:g} s"
        case actions.Map() | actions.Guard() | actions.Join():
            return "", None
        case _:
            assert_never(action)


def describe_command(command: Command) -> str:
    return _words(command.argv, command.cwd)


def _server(server: ToolServer) -> str:
    confined = f"sandbox: {about_sandbox(server.sandbox)}" if server.sandbox else "no sandbox"
    return f"{_words([server.command, *server.args], server.cwd)} ({confined})"


def _words(argv: Iterable[str], cwd: str) -> str:
    """On one line, so that no part of a script can pass for something else."""
    return shlex.join(argv).replace("\n", "\\n") + (f" (in {cwd})" if cwd else "")


def _gate(gate: Gate) -> str:
    facts = [", ".join(gate.choices)]
    facts.append(f"refuses on {', '.join(filter(gate.refuses, gate.choices)) or 'none'}")
    if gate.before or gate.after:
        facts.append(f"asked {'before' if gate.before else 'after'} the step acts")
    if gate.owner:
        facts.append(f"owner {gate.owner}")
    if gate.timeout_seconds and gate.on_expiry:
        outcome = "aborts" if gate.on_expiry == "abort" else f"settles as {gate.default_choice}"
        facts.append(f"{outcome} after {gate.timeout_seconds} s")
    return "; ".join(facts)
