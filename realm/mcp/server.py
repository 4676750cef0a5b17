"""Joins the tools to the MCP SDK. Whatever goes wrong in a call is a reply; the server lives on."""

import inspect
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from typing import Any, Literal, TypeVar

import anyio
import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from realm.mcp import catalogue, envelope, gates, moving, planning, starting
from realm.mcp.forms import Forms, data_in, has_forms
from realm.mcp.tool import ArgumentReader, Caller, Misuse, Tool
from realm_compiler.origin import Origin
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import JsonObject, compact, well_formed
from realm_runtime.codes import Code
from realm_runtime.system.bugs import internal_error
from realm_runtime.views import Actor

GateAnswers = Literal["withheld", "asked", "offered"]
Result = TypeVar("Result")

TOOLS = {
    tool.run.__name__: tool
    for module in (catalogue, planning, starting, moving, gates)
    for tool in module.TOOLS
}

_INSTRUCTIONS = (
    "Realm holds you to a workflow: steps in order, answers checked, everything recorded. "
    "Call list_workflows, then start_run; if none fits, write a plan with create_workflow. "
    "Every reply has next_actions: follow it until it is empty."
)


def build_server(
    caller: Caller, gate_answers: GateAnswers = "asked", form_wait_seconds: float | None = None
) -> Server[Any]:
    """Forms are sent only if there is a time to wait for them."""
    forms = Forms(form_wait_seconds or 0)

    def caller_in(context: ServerRequestContext[Any]) -> Caller:
        if gate_answers == "offered":
            return replace(caller, answers_by="tool")
        is_asked = gate_answers == "asked" and form_wait_seconds and has_forms(context)
        return replace(caller, answers_by="form") if is_asked else caller

    async def list_tools(context: ServerRequestContext[Any], _params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=list(map(describe, _tools_of(caller_in(context)).values()))
        )

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        client = caller_in(context)
        if returned := forms.returned(params):
            reply = await _in_thread(_after_form, client, *returned)
        else:
            reply = await _in_thread(reply_to, client, params.name, params.arguments or {})
        asking_tool = "" if returned else params.name
        while client.answers_by == "form" and forms.is_due(asking_tool, reply):
            answer = await forms.ask(context, reply)
            if isinstance(answer, types.InputRequiredResult):
                return answer
            reply, asking_tool = await _in_thread(_after_form, client, reply, answer), ""
        return _result(params.name, reply)

    server: Server[Any] = Server(
        "realm",
        version=version("realm-workflows"),
        instructions=_INSTRUCTIONS,
        on_list_tools=list_tools,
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


async def _in_thread(function: Callable[..., JsonObject], *arguments: object) -> JsonObject:
    """So that a busy store or a slow handler holds up no other call."""
    return await anyio.to_thread.run_sync(function, *arguments, abandon_on_cancel=True)


def _tools_of(caller: Caller) -> dict[str, Tool]:
    return {name: tool for name, tool in TOOLS.items() if tool.needs in (None, caller.answers_by)}


def _after_form(caller: Caller, held: JsonObject, answer: types.ElicitResult | None) -> JsonObject:
    given = (answer.content if answer and answer.action == "accept" else None) or {}
    choice, note = given.get("choice"), given.get("note")
    if not isinstance(choice, str):
        return held | {"context_hint": f"{held['context_hint']} The user did not fill in the form."}
    actor: Actor = {**caller.actor, "channel": "mcp-form"}
    gate_id, note = held["gate"]["gate_id"], note if isinstance(note, str) else None
    try:
        data = data_in(given, held["gate"], choice)
        reply = gates.record_answer(caller, held["run_id"], gate_id, choice, note, data, actor)
    except RealmError as error:
        return envelope.refusal(held, error.diagnostics)
    return reply | {key: held[key] for key in ("command", "data", "deduped") if key in held}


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
    if name not in (tools := _tools_of(caller)):
        message, hint = f"Tool '{name[:200]}' not found", f"The tools are {', '.join(tools)}."
        hint = "On this server, only the user answers a gate." if name in TOOLS else hint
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
        diagnostics = (caller.engine.redactor(Origin()).diagnostic(internal_error(error)),)
    is_step = tool.run is moving.execute_step
    command = arguments["command"] if is_step else tool.run.__name__
    reply = envelope.bare(command)
    if "run_id" in tool.schema["properties"]:
        reply["run_id"] = arguments["run_id"][:200]
        with suppress(RealmError):
            reply = envelope.about(caller, command, caller.engine.view(reply["run_id"]), "")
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
