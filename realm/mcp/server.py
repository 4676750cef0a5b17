"""Joins the tools to the MCP SDK. Whatever goes wrong in a call is a reply; the server lives on."""

import asyncio
import inspect
import json
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any, Literal, TypeVar

import anyio
import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError

from realm import Realm
from realm.mcp import answering, catalogue, envelope, gates, moving, planning, starting, step_tools
from realm.mcp.forms import Forms, data_in, has_forms
from realm.mcp.redacting import redacted
from realm.mcp.tool import ArgumentReader, Caller, Misuse, Tool
from realm.results import FINAL_PHASES
from realm.text.plain import one_line
from realm_compiler.files.origin import Origin
from realm_compiler.files.project import MANIFEST, is_file
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import JsonObject, compact, well_formed
from realm_runtime.codes import Code
from realm_runtime.drive.step_tools import StepTools
from realm_runtime.engine.reach import Reach
from realm_runtime.system.bugs import internal_error
from realm_runtime.views import Actor

GateAnswers = Literal["withheld", "asked", "offered"]
Result = TypeVar("Result")

TOOLS = {
    tool.run.__name__: tool
    for module in (catalogue, planning, starting, answering, moving, gates, step_tools)
    for tool in module.TOOLS
}

_INSTRUCTIONS = (
    "Realm holds you to a workflow: steps in order, answers checked, everything recorded. "
    "Call list_workflows, then start_run; if none fits, write a plan with create_workflow. "
    "Every reply has next_actions: follow it until it is empty. The values in call_with are "
    f"placeholders, to be replaced by what you found. {envelope.NEVER_INVENT} If your own plan "
    "is wrong, call revise_plan. If you have lost a run's id, call list_runs. "
    "Replies are brief: one step is given in full, and also_ready names others. An action with "
    "same_as asks of its item what that step asked. get_run_state gives what was left out."
)
_PROGRESS_SECONDS = 1
_CLIENT_WIDTH = 200


@contextmanager
def open_caller(store: Realm, with_step_tools: bool, all_runs: bool = False) -> Iterator[Caller]:
    projects = store.runtime.projects
    home = projects.here()
    is_stated = bool(projects.given or (home.project and is_file(Path(home.project, MANIFEST))))
    store.runtime.reach = Reach(home, is_stated, all_runs)
    with StepTools(store.runtime) if with_step_tools else nullcontext() as tools:
        yield Caller(store.runtime, store.actor, step_tools=tools)


def build_server(
    caller: Caller, gate_answers: GateAnswers = "asked", form_wait_seconds: float | None = None
) -> Server[Any]:
    """Forms are sent only if there is a time to wait for them."""
    forms = Forms(form_wait_seconds or 0)

    def caller_in(context: ServerRequestContext[Any]) -> Caller:
        actor: Actor = caller.actor.copy()
        if name := _client_name(context):
            actor["client"] = name
        client = replace(caller, actor=actor, is_gone=threading.Event())
        if gate_answers == "offered":
            return replace(client, answers_by="tool")
        is_asked = gate_answers == "asked" and form_wait_seconds and has_forms(context)
        return replace(client, answers_by="form") if is_asked else client

    async def list_tools(context: ServerRequestContext[Any], _params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=await _in_thread(described_tools, caller_in(context)))

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        client = caller_in(context)
        ticking = asyncio.create_task(_report_progress(context))
        try:
            return await answer_call(context, client, params)
        finally:
            client.is_gone.set()
            ticking.cancel()

    async def answer_call(
        context: ServerRequestContext[Any], client: Caller, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        if returned := forms.returned(params):
            reply = await _in_thread(_after_form, client, *returned)
        else:
            reply = await _in_thread(reply_to, client, params.name, params.arguments or {})
        asking_tool = "" if returned else params.name
        while client.answers_by == "form" and forms.is_due(asking_tool, reply):
            answer = await forms.ask(context, await _in_thread(redacted, client, reply))
            if isinstance(answer, types.InputRequiredResult):
                return answer
            reply, asking_tool = await _in_thread(_after_form, client, reply, answer), ""
        return _result(params.name, await _in_thread(redacted, client, reply))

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


def _client_name(context: ServerRequestContext[Any]) -> str | None:
    """Stateless HTTP keeps nothing of an older client's `initialize`, so its header stands in."""
    if params := context.session.client_params:
        name = f"{params.client_info.name} {params.client_info.version}"
    else:
        name = getattr(context.request, "headers", {}).get("user-agent", "")
    return one_line(well_formed(name).strip(), _CLIENT_WIDTH) or None


async def _report_progress(context: ServerRequestContext[Any]) -> None:
    """Clients give up on a call that stays silent, and a check can take minutes."""
    for seconds in count(_PROGRESS_SECONDS, _PROGRESS_SECONDS):
        await anyio.sleep(_PROGRESS_SECONDS)
        with suppress(MCPError, anyio.BrokenResourceError, anyio.ClosedResourceError):
            await context.session.report_progress(seconds, message=f"Working for {seconds} s")


async def _in_thread(function: Callable[..., Result], caller: Caller, *arguments: object) -> Result:
    """Each call has a limiter of its own, so that no number of slow calls holds up another."""

    def call() -> Result:
        caller.in_flight.add(call)
        try:
            return function(caller, *arguments)
        finally:
            caller.in_flight.remove(call)

    return await anyio.to_thread.run_sync(
        call, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1)
    )


def _tools_of(caller: Caller) -> dict[str, Tool]:
    met = (None, caller.answers_by, "step_tools" if caller.step_tools else None)
    return {name: tool for name, tool in TOOLS.items() if tool.needs in met}


def described_tools(caller: Caller) -> list[types.Tool]:
    tools = _tools_of(caller).values()
    return [describe(tool, tool.more(caller) if tool.more else "") for tool in tools]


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


def describe(tool: Tool, more: str = "") -> types.Tool:
    return types.Tool(
        name=tool.run.__name__,
        description=" ".join(f"{inspect.getdoc(tool.run)} {more}".split()),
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
        if name in TOOLS and TOOLS[name].needs == "step_tools":
            hint = "This server was started without --step-tools."
        elif name in TOOLS:
            hint = "On this server, only the user answers a gate."
        unknown = Diagnostic(Code.VALIDATION_ARGUMENTS, message, hint)
        return envelope.misuse(envelope.refusal(envelope.bare(name[:200]), [unknown]))
    tool = TOOLS[name]
    reader = ArgumentReader(keep_unknown=tool.takes_plan)
    arguments = reader.read(given, tool.schema)
    faults = [fault for fault in reader.faults if not (tool.takes_plan and _is_of_plan(fault))]
    if faults:
        reply: JsonObject = envelope.misuse(envelope.refusal(envelope.bare(name), faults[:20]))
    else:
        reply = _attempt(replace(caller, set_aside=frozenset(reader.set_aside)), tool, arguments)
    if caller.step_tools and reply.get("run_phase") in FINAL_PHASES:
        caller.step_tools.release(reply["run_id"])
    if reader.warnings:
        reply["warnings"] = [*reply.get("warnings", ()), *reader.warnings]
    return reply


def _is_of_plan(fault: Diagnostic) -> bool:
    return fault.place is not None and fault.place.path[0] in ("steps", "metadata")


def _attempt(caller: Caller, tool: Tool, arguments: JsonObject) -> JsonObject:
    try:
        if not tool.read_only:
            caller.engine.refuse_if_draining()
        return tool.run(caller, **arguments)
    except RealmError as error:
        diagnostics = error.diagnostics
    except Exception as error:
        diagnostics = (
            caller.engine.projects.of(Origin()).redactor.diagnostic(internal_error(error)),
        )
    is_step = tool.run is answering.execute_step
    command = arguments["command"] if is_step else tool.run.__name__
    reply = envelope.bare(command)
    if "run_id" in tool.schema["properties"]:
        reply["run_id"] = arguments["run_id"][:200]
        with suppress(RealmError):
            reply = envelope.about(caller, command, caller.view(reply["run_id"]), "")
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
