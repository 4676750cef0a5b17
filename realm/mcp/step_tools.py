"""Under `--step-tools`: an assistant calls the tools that a step lists, through Realm."""

from realm.mcp import envelope
from realm.mcp.protocol import NEVER_INVENT
from realm.mcp.tool import RUN_ID, STEP, Caller, Tool, any_object, fields, text
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code


def list_step_tools(caller: Caller, run_id: str, command: str) -> JsonObject:
    """Describe the tools that a ready step lists, with the arguments that each takes."""
    assert caller.step_tools
    offered = caller.step_tools.offered(caller.view(run_id), command, caller.actor)
    tools = [
        {"tool": tool.label, "description": tool.description, "input_schema": tool.input_schema}
        for tool in offered
    ]
    said = "\n".join(dict.fromkeys(tool.instructions for tool in offered if tool.instructions))
    return {"status": "ok", "tools": tools} | ({"instructions": said} if said else {})


def call_tool(
    caller: Caller, run_id: str, command: str, tool: str, arguments: JsonObject | None = None
) -> JsonObject:
    """Call one of the tools that a ready step lists. Its rules apply, and the call is recorded."""
    assert caller.step_tools
    view = caller.view(run_id)
    outcome = caller.step_tools.call(view, command, caller.actor, tool, arguments or {})
    if outcome is None:
        held = "The call waits for a person. Once they approve it, send it again unchanged."
        return envelope.about(caller, "call_tool", caller.view(run_id), held)
    call, result = outcome
    reply = {"command": "call_tool", "run_id": view.run_id, "status": "ok", "tool": call.tool}
    if call.is_refused:
        raise RealmError(Diagnostic(Code.CALL_REFUSED, result, NEVER_INVENT))
    return reply | {"result": result, "is_error": call.error is not None}


_CALL = RUN_ID | STEP | {"tool": text("As server:tool.")}

TOOLS = (
    Tool(list_step_tools, fields(RUN_ID | STEP), needs="step_tools"),
    Tool(
        call_tool,
        fields(_CALL, arguments=any_object("The tool's arguments.")),
        destructive=True,
        needs="step_tools",
    ),
)
