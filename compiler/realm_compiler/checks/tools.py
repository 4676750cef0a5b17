"""Tool servers, and the tools that steps list."""

from collections.abc import Collection, Iterator

from realm_compiler.declarations.parts import DeclaredStep
from realm_compiler.declarations.workflow import Workflow
from realm_compiler.files.lock import EVERY_TOOL, LOCK_NAME
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath
from realm_grammar.vocabulary import BUILT_IN_TOOLS


def check_server_ids(workflow: Workflow) -> Iterator[Diagnostic]:
    seen = set()
    for server in workflow.servers:
        if "id" in server.damaged:
            continue
        if server.fields.id in seen:
            message = f"MCP server '{server.fields.id}' is defined more than once"
            hint = "Give each server its own id."
            yield server.fault(Code.DUPLICATE_SERVER, server.place("id"), message, hint)
        seen.add(server.fields.id)


def check_tools(workflow: Workflow) -> Iterator[Diagnostic]:
    servers: Collection[str] | None = {server.fields.id for server in workflow.servers}
    if "mcp_servers" in workflow.damaged or any("id" in s.damaged for s in workflow.servers):
        servers = None
    for step in workflow.steps.values():
        if slips := list(_check_built_in(step, servers or ())):
            yield from slips
        elif step.tool_labels:
            if set(step.tool_labels).difference(step.built_in):
                yield from _check_needs(step, servers)
            yield from _check_names(workflow, step, servers)
        elif step.fields.tool_timeout is not None and "tools" not in step.damaged:
            yield step.fault(
                Code.TOOL_TIMEOUT_WITHOUT_TOOLS,
                step.place("tool_timeout", on_key=True),
                "declares tool_timeout but no tools, so there is no call for it to limit",
                "List the step's 'tools', or remove 'tool_timeout'.",
            )


def _check_built_in(step: DeclaredStep, servers: Collection[str]) -> Iterator[Diagnostic]:
    for index, tool in enumerate(step.tool_labels):
        server = tool.partition(":")[0]
        own = [each for each in BUILT_IN_TOOLS if each.startswith(f"{server}:")]
        if own and server not in servers and tool not in step.built_in:
            place = step.place("tools", index) if step.fields.tools else step.place("tool")
            message = f"'{tool}' is not a built-in tool that this step can use"
            hint = f"An agent step lists these under 'tools': {', '.join(own)}."
            guess = own[0] if step.fields.tools and not own[1:] else None
            yield step.fault(Code.INVALID_TOOL_NAME, place, message, hint, guess)


def _check_needs(step: DeclaredStep, servers: Collection[str] | None) -> Iterator[Diagnostic]:
    place = step.place("tools" if step.fields.tools else "tool", on_key=True)
    if servers is not None and not servers:
        yield step.fault(
            Code.TOOLS_WITHOUT_SERVERS,
            place,
            "declares tools but the workflow defines no mcp_servers, so they can never be "
            "offered. Define an mcp_servers block, or remove 'tools'.",
            "'mcp_servers' is a top-level list; each entry has 'id', 'transport' and 'command'.",
        )
    if step.fields.tools and {"input_schema", "output_schema"}.isdisjoint(
        step.fields.model_fields_set | step.damaged
    ):
        yield step.fault(
            Code.TOOLS_WITHOUT_SCHEMA,
            place,
            "declares tools but no input_schema",
            "Add an 'input_schema' that describes the answer to give after the tool calls.",
        )


def _check_names(
    workflow: Workflow, step: DeclaredStep, servers: Collection[str] | None
) -> Iterator[Diagnostic]:
    for index, tool in enumerate(step.tool_labels):
        keys: KeyPath = ("tools", index) if step.fields.tools else ("tool",)
        if index in step.tool_rules:
            keys += ("tool",)
        server, _, name = tool.partition(":")
        if not server or not name or name != name.strip():
            message = f"the tool '{tool}' is not in the form 'server:tool'"
            hint = "Write the server's id, a colon and the tool's name, with no blanks."
            yield step.fault(Code.INVALID_TOOL_NAME, step.place(*keys), message, hint)
        elif servers and server not in servers and tool not in step.built_in:
            yield step.fault(
                Code.UNKNOWN_SERVER,
                step.place(*keys, offsets=(0, len(server))),
                f"the tool '{tool}' names the server '{server}', which is not in mcp_servers",
                "Add that server to 'mcp_servers', or use the id of one that is there.",
                workflow.speller.nearest(server, servers),
            )
        elif EVERY_TOOL in name and tool not in workflow.pins.tools:
            yield from _check_wildcard(workflow, step, tool, keys)


def _check_wildcard(
    workflow: Workflow, step: DeclaredStep, tool: str, keys: KeyPath
) -> Iterator[Diagnostic]:
    pins, (server, _, name) = workflow.pins, tool.partition(":")
    if name != EVERY_TOOL:
        message = f"the tool '{tool}' has a pattern, and only a whole '*' is understood"
        hint = f"List the tools by name, or write '{server}:*' for all of them."
    elif keys[-1] == "tool":
        message = f"'{tool}' stands for several tools, and a call or a rule is for one"
        hint = f"Name the tool. Under 'tools', a rule can stand beside '{tool}'."
    elif pins.meant_by(tool) == [tool] and not (pins.is_pending or pins.is_probed):
        message = f"'{tool}' means the tools that {LOCK_NAME} pins for that server, and it has none"
        hint = "Run 'realm lock' on the workflow, and review what it adds."
    else:
        return
    yield step.fault(Code.INVALID_TOOL_NAME, step.place(*keys), message, hint)
