"""This module gives all that `realm compile` says of a plan, as JSON."""

import time
from dataclasses import asdict
from itertools import islice

from realm_compiler.program.plan import Plan, Step
from realm_compiler.program.settings import Command, Gate, ToolServer
from realm_compiler.review.reach import (
    commands,
    finalizers,
    server_variables,
    step_variables,
    waves,
    worst_case,
)
from realm_grammar.limits import USUAL_RUN_LIMITS
from realm_grammar.schedules import ticks
from realm_grammar.values import JsonObject


def summary(plan: Plan) -> JsonObject:
    steps = plan.step_list
    return {
        "workflow_id": plan.id,
        "digest": plan.digest,
        "name": plan.name,
        "version": plan.version,
        "waves": waves(plan),
        "finalizers": finalizers(plan),
        "steps": {step.name: _step(plan, step) for step in steps},
        "gates": {step.name: _gate(step.gate) for step in steps if step.gate},
        "servers": {server.id: _server(server) for server in plan.mcp_servers},
        "commands": {name: _command(command) for name, command in commands(plan).items()},
        "used": {
            path: {
                "id": part.id,
                "servers": {s.id: _server(s) for s in part.mcp_servers},
                "extensions": list(part.extensions),
            }
            for path, part in plan.parts.items()
            if path
        },
        "schedule": plan.schedule and plan.schedule | {"next_ticks": next_ticks(plan)},
        "events": {name: plan.events.get(name, {}) for name in plan.awaited_events},
        "outputs": plan.outputs,
        "extensions": list(plan.extensions),
        "limits": limits(plan),
        "worst_case": asdict(worst_case(plan)),
    }


def next_ticks(plan: Plan) -> list[str]:
    when = plan.schedule
    coming = ticks(when["cron"], when["timezone"], time.time()) if when else ()
    return [tick.isoformat() for tick in islice(coming, 3)]


def limits(plan: Plan) -> JsonObject:
    """Return the limits of a run that is given none by a flag."""
    is_stated = plan.limits.keys() - {"timeout"}
    return ({} if is_stated else USUAL_RUN_LIMITS) | dict(plan.limits)


def _step(plan: Plan, step: Step) -> JsonObject:
    fields: JsonObject = {
        "digest": plan.step_digests[step.name],
        "depends_on": list(step.depends_on),
        **step.to_json(),
        "tools": list(step.tools),
        "variables": step_variables(plan, step),
    }
    if step.tools:
        fields["max_tool_calls"] = step.max_tool_calls
    if step.for_each:
        fields["max_items"] = step.max_items
    if service := plan.service_of(step):
        fields["adapter"] = service.adapter
        fields["service_method"] = step.service_method
    if step.program:
        fields[step.program_key] = _command(step.program)
    if sandbox := step.any_sandbox:
        fields["sandbox"] = sandbox.model_dump(mode="json")
    if step.gate:
        fields["gate"] = _gate(step.gate)
    return fields


def _command(command: Command) -> JsonObject:
    """Only the names in `env` are shown, as for a server."""
    return command.to_json() | ({"env": list(command.env)} if command.env else {})


def _gate(gate: Gate) -> JsonObject:
    refusals = list(filter(gate.refuses, gate.choices))
    return {"choices": list(gate.choices), **gate.to_json(), "refusals": refusals}


def _server(server: ToolServer) -> JsonObject:
    """The values of `env` and `headers` are left out, as they may hold a credential."""
    if server.transport == "http":
        where: JsonObject = {"url": server.url}
        if server.auth:
            where["auth"] = "login" if server.auth.needs_login else "client_credentials"
    else:
        where = {"command": server.command, "args": list(server.args)}
        where |= {"cwd": server.cwd} if server.cwd else {}
    where |= {"sandbox": server.sandbox.model_dump(mode="json")} if server.sandbox else {}
    where |= {"labels": server.labels} if server.labels else {}
    return {"transport": server.transport, **where, "variables": server_variables(server)}
