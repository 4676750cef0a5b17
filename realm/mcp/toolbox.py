"""Lists the tools, and calls one. Whatever goes wrong in a call is a reply; the server lives on."""

import inspect
from contextlib import suppress
from dataclasses import replace

import mcp_types as types
from mcp.shared.exceptions import MCPError

from realm.mcp import (
    answering,
    catalogue,
    envelope,
    gates,
    moving,
    planning,
    reading,
    starting,
    step_tools,
)
from realm.mcp.tool import ArgumentReader, Caller, Tool
from realm.results import FINAL_PHASES
from realm_compiler.files.origin import Origin
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import JsonObject, well_formed
from realm_runtime.codes import Code
from realm_runtime.system.bugs import internal_error

TOOLS = {
    tool.run.__name__: tool
    for module in (catalogue, planning, starting, answering, moving, reading, gates, step_tools)
    for tool in module.TOOLS
}


def _tools_of(caller: Caller) -> dict[str, Tool]:
    met = (None, caller.answers_by, "step_tools" if caller.step_tools else None)
    return {name: tool for name, tool in TOOLS.items() if tool.needs in met}


def described_tools(caller: Caller) -> list[types.Tool]:
    tools = _tools_of(caller).values()
    return [describe(tool, tool.more(caller) if tool.more else "") for tool in tools]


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


def require_known(caller: Caller, name: str) -> None:
    """The protocol has an error of its own for a tool that does not exist."""
    if name not in TOOLS:
        named, tools = well_formed(name[:200]), ", ".join(_tools_of(caller))
        raise MCPError(types.INVALID_PARAMS, f"Tool '{named}' not found. The tools are {tools}.")


def reply_to(caller: Caller, name: str, given: JsonObject) -> JsonObject:
    if name not in _tools_of(caller):
        hint = "On this server, only the user answers a gate."
        if TOOLS[name].needs == "step_tools":
            hint = "This server was started without --step-tools."
        unknown = Diagnostic(Code.VALIDATION_ARGUMENTS, f"Tool '{name}' not found", hint)
        return envelope.misuse(envelope.refusal(envelope.bare(name), [unknown]))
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
