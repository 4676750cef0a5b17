"""Joins the tools to the MCP SDK. Whatever goes wrong in a call is a reply; the server lives on."""

import inspect
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib.metadata import version
from typing import Any, TypeVar

import anyio
import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from realm.mcp import catalogue, envelope, moving, planning, starting
from realm.mcp.tool import ArgumentReader, Caller, Misuse, Tool
from realm_grammar.diagnostics import Diagnostic, RealmError, internal_error
from realm_grammar.values import JsonObject, compact, well_formed
from realm_runtime.codes import Code

Result = TypeVar("Result")

TOOLS = {
    tool.run.__name__: tool
    for module in (catalogue, planning, starting, moving)
    for tool in module.TOOLS
}

_INSTRUCTIONS = (
    "Realm holds you to a workflow: steps in order, answers checked, everything recorded. "
    "Call list_workflows, then start_run; if none fits, write a plan with create_workflow. "
    "Every reply has next_actions: follow it until it is empty."
)


def build_server(caller: Caller) -> Server[Any]:
    listing = types.ListToolsResult(tools=[describe(tool) for tool in TOOLS.values()])

    async def call_tool(
        _context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        # In a thread, so that a busy store or a slow check holds up no other call.
        reply = await anyio.to_thread.run_sync(
            reply_to, caller, params.name, params.arguments or {}, abandon_on_cancel=True
        )
        return _result(params.name, reply)

    server: Server[Any] = Server(
        "realm",
        version=version("realm-workflows"),
        instructions=_INSTRUCTIONS,
        on_list_tools=_always(listing),
        on_call_tool=call_tool,
        # Realm has none of these, but some clients ask without looking at its capabilities.
        on_list_resources=_always(types.ListResourcesResult(resources=[])),
        on_list_prompts=_always(types.ListPromptsResult(prompts=[])),
        on_completion=_always(types.CompleteResult(completion=types.Completion(values=[]))),
    )
    server.add_request_handler(
        "logging/setLevel", types.SetLevelRequestParams, _always(types.EmptyResult())
    )
    return server


def _always(result: Result) -> Callable[[Any, Any], Awaitable[Result]]:
    async def handle(_context: Any, _params: Any) -> Result:
        return result

    return handle


def describe(tool: Tool) -> types.Tool:
    paragraphs = (inspect.getdoc(tool.run) or "").split("\n\n")
    return types.Tool(
        name=tool.run.__name__,
        description=" ".join(" ".join(paragraphs).split()),
        input_schema=tool.schema,
        annotations=types.ToolAnnotations(
            read_only_hint=tool.read_only,
            destructive_hint=tool.destructive,
            idempotent_hint=tool.read_only or tool.idempotent,
        ),
    )


def reply_to(caller: Caller, name: str, given: JsonObject) -> JsonObject:
    if name not in TOOLS:
        message, hint = f"Tool '{name[:200]}' not found", f"The tools are {', '.join(TOOLS)}."
        unknown = Diagnostic(Code.VALIDATION_ARGUMENTS, message, hint)
        return envelope.misuse(envelope.refusal(envelope.bare(name[:200]), [unknown]))
    tool = TOOLS[name]
    reader = ArgumentReader(keep_unknown=tool.takes_plan)
    arguments = reader.read(given, tool.schema)
    if reader.faults and not tool.takes_plan:
        reply: JsonObject = envelope.misuse(
            envelope.refusal(envelope.bare(name), reader.faults[:20])
        )
    else:
        reply = _attempt(caller, tool, arguments)
    if reader.warnings:
        reply["warnings"] = [*reply.get("warnings", ()), *reader.warnings]
    return reply


def _attempt(caller: Caller, tool: Tool, arguments: JsonObject) -> JsonObject:
    try:
        return tool.run(caller, **arguments)
    except RealmError as error:
        diagnostics = error.diagnostics
    except Exception as error:
        diagnostics = (caller.engine.redactor.diagnostic(internal_error(error)),)
    is_step = tool.run is moving.execute_step
    command = arguments["command"] if is_step else tool.run.__name__
    reply = envelope.bare(command)
    if "run_id" in tool.schema["properties"]:
        reply["run_id"] = arguments["run_id"][:200]
        with suppress(RealmError), caller.engine.read(reply["run_id"]) as run:
            reply = envelope.about(caller, command, run, "")
    return envelope.refusal(reply, diagnostics)


def _result(name: str, reply: JsonObject) -> types.CallToolResult:
    """Clients show a model either the text or the structure, so each holds the whole reply."""
    text, is_error = well_formed(compact(reply)), isinstance(reply, Misuse)
    structured = json.loads(text)
    if name == "get_workflow_protocol" and reply.get("status") == "error" and not is_error:
        text, is_error = f"Error: {structured['context_hint']}", True
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=text)],
        structured_content=structured,
        is_error=is_error,
    )
