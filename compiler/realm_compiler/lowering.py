"""Turns a checked workflow into a plan, dropping every difference that has no meaning."""

from realm_compiler.plan import Plan, Step, ToolServer
from realm_compiler.schemas import normalised
from realm_compiler.workflow import DeclaredStep, Workflow
from realm_grammar.documents import ProtocolDocument, ServerDocument, whole_if_possible
from realm_grammar.templates import Template, uses
from realm_grammar.values import Json


def lower(workflow: Workflow) -> Plan:
    fields = workflow.fields
    protocol = fields.protocol or ProtocolDocument()
    servers = sorted((server.fields for server in workflow.servers), key=lambda server: server.id)
    return Plan(
        id=fields.id,
        name=fields.name,
        version=whole_if_possible(fields.version),
        origin=workflow.origin,
        description=fields.description,
        quick_start=protocol.quick_start or None,
        rules=None if protocol.rules is None else tuple(protocol.rules),
        params_schema=_schema(fields.params_schema),
        required_params=_required_params(workflow) if fields.params_schema is None else (),
        annotations=_data(workflow.annotations, sort=True),
        mcp_servers=tuple(map(_server, servers)),
        step_list=tuple(_step(step, workflow) for step in workflow.steps.values()),
    )


def _server(server: ServerDocument) -> ToolServer:
    return ToolServer(
        id=server.id,
        transport=server.transport,
        command=server.command,
        args=tuple(server.args),
        env=_data(server.env, sort=True),
    )


def _step(step: DeclaredStep, workflow: Workflow) -> Step:
    fields = step.fields
    lowered = {
        "name": step.name,
        "depends_on": sorted(set(fields.depends_on), key=workflow.dag.position.__getitem__),
        "input_schema": _schema(fields.input_schema),
        "tools": tuple(dict.fromkeys(fields.tools)),
    }
    given = {key: value for key, value in fields if value is not None}
    return Step.model_validate(given | lowered)


def _required_params(workflow: Workflow) -> tuple[str, ...]:
    prompts = (step.prompt for step in workflow.steps.values())
    paths = (
        use.path.segments
        for prompt in prompts
        if isinstance(prompt, Template)
        for use in uses(prompt)
        if use.always_needed
    )
    return tuple(sorted({path[2] for path in paths if path[:2] == ("run", "params") and path[2:]}))


def _schema(schema: Json) -> Json:
    return _data(normalised(schema), sort=False)


def _data(value: Json, *, sort: bool) -> Json:
    if isinstance(value, dict):
        return {key: _data(value[key], sort=sort) for key in (sorted(value) if sort else value)}
    if isinstance(value, list):
        return [_data(item, sort=sort) for item in value]
    return whole_if_possible(value)
