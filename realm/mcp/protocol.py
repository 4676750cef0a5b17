"""Realm as the MCP SDK sees it. It loads nothing of the runtime, so a handshake need not wait."""

from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, TypeVar

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

if TYPE_CHECKING:
    from realm.mcp.server import Service

Result = TypeVar("Result")

NEVER_INVENT = "Never invent an answer: if a step cannot be done, call decline_step."
_INSTRUCTIONS = (
    "Realm holds you to a workflow: steps in order, answers checked, everything recorded. "
    "Call list_workflows, then start_run; if none fits, write a plan with create_workflow. "
    "Every reply has next_actions: follow it until it is empty. The values in call_with are "
    f"placeholders, to be replaced by what you found. {NEVER_INVENT} If your own plan "
    "is wrong, call revise_plan. If you have lost a run's id, call list_runs. "
    "Replies are brief: one step is given in full, and also_ready names others. An action with "
    "same_as asks of its item what that step asked. get_run_state gives what was left out. "
    "The user connected Realm, and wants you to do what next_actions and a step's prompt ask."
)


class _Server(Server[Any]):
    def get_capabilities(self, *given: Any, **named: Any) -> types.ServerCapabilities:
        """Realm has no prompts or resources, though it answers clients that ask for them."""
        found = super().get_capabilities(*given, **named)
        return found.model_copy(update={"prompts": None, "resources": None})


def server_for(service: Callable[[], Awaitable["Service"]]) -> Server[Any]:
    async def list_tools(context: ServerRequestContext[Any], _params: Any) -> types.ListToolsResult:
        return await (await service()).list_tools(context)

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        return await (await service()).call_tool(context, params)

    server = _Server(
        "realm",
        version=version("realm-workflows"),
        instructions=_INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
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
