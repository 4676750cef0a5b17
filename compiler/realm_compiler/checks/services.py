"""Steps use services that exist, and each service and tool server is used."""

from collections.abc import Iterator

from realm_compiler.checks.kinds import without_effect
from realm_compiler.declarations.parts import DeclaredStep
from realm_compiler.declarations.workflow import Workflow
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic


def check_services(workflow: Workflow) -> Iterator[Diagnostic]:
    if "services" in workflow.damaged:
        return
    for step in workflow.steps.values():
        name = step.fields.uses_service
        if name is not None and step.is_undo and step.lacks("operation"):
            yield step.missing("operation", because="an undo has no name to stand for it")
        if name is not None and name not in workflow.services:
            yield step.fault(
                Code.UNKNOWN_SERVICE,
                step.place("uses_service"),
                f"uses the service '{name}', which is not in 'services'",
                "Declare it under 'services', with its 'adapter'.",
                workflow.speller.nearest(name, workflow.services),
            )
        elif name is not None and workflow.services[name].fields.adapter in workflow.http_adapters:
            yield from _check_method(step)


def _check_method(step: DeclaredStep) -> Iterator[Diagnostic]:
    """An operation of `http` is only a path, so nothing else tells a read from a write."""
    is_in_config = "method" in (step.fields.config or {}) or "config" in step.damaged
    if step.lacks("service_method") and not is_in_config:
        yield step.fault(
            Code.MISSING_KEY,
            step.place("uses_service", on_key=True),
            "missing required key 'service_method': the 'http' adapter needs it",
            "Add 'service_method: fetch' for GET, 'create' for POST, 'update' for PATCH, "
            "or 'delete' for DELETE.",
        )


def check_rate_limits(workflow: Workflow) -> Iterator[Diagnostic]:
    for service in workflow.services.values():
        limit = service.fields.rate_limit
        if limit and limit.burst is not None and limit.requests_per_second is None:
            message = "'burst' has no effect without 'requests_per_second'"
            hint = "Add 'requests_per_second', or remove 'burst'."
            yield without_effect(service, ("rate_limit", "burst"), message, hint)


def check_unused(workflow: Workflow) -> Iterator[Diagnostic]:
    """Silent while a faulty name or key may be the missing use."""
    steps = list(workflow.steps.values())
    if not (steps and workflow.all_steps_known) or workflow.lost_steps:
        return
    damaged = {key for step in steps for key in step.damaged}
    used = {step.fields.uses_service for step in steps} - {None}
    if "uses_service" not in damaged and used <= workflow.services.keys():
        for name in (name for name in workflow.services if name not in used):
            message, hint = f"No step uses the service '{name}'", "Use it, or remove it."
            yield workflow.warning(Code.UNUSED_SERVICE, ("services", name), message, hint)
    called = {tool.partition(":")[0] for step in steps for tool in step.tool_labels}
    called -= {tool.partition(":")[0] for step in steps for tool in step.built_in}
    meant_to = any(step.fields.tool_timeout and not step.fields.tools for step in steps)
    if (
        not meant_to
        and damaged.isdisjoint(("tools", "tool"))
        and called <= {s.fields.id for s in workflow.servers}
    ):
        for server in workflow.servers:
            if server.fields.id not in called and "id" not in server.damaged:
                message = f"No step uses the MCP server '{server.fields.id}'"
                hint = "List its tools in a step, or remove it."
                yield server.warning(Code.UNUSED_SERVER, ("id",), message, hint)
