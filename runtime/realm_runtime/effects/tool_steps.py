"""An auto step's `tool`: one MCP call, pinned and redacted as a model's calls are."""

import time

from realm_grammar.diagnostics import RealmError
from realm_grammar.values import Json, JsonObject
from realm_runtime.agent.tools import ToolServers
from realm_runtime.codes import Code
from realm_runtime.drive.job import Job, Unable
from realm_runtime.effects.contract import StepError
from realm_runtime.interpreter.events import ToolCalled, ToolReturned


async def require_tool(servers: ToolServers, job: Job) -> None:
    try:
        await servers.specs(str(job.work), job.step.tool_labels)
    except RealmError as error:
        raise Unable(*error.diagnostics) from error


async def call_tool(servers: ToolServers, job: Job, arguments: JsonObject) -> Json:
    [label], began = job.step.tool_labels, time.monotonic()
    job.do(ToolCalled(**job.key, call_id="", tool=label, args=job.redactor.value(arguments)))
    try:
        # The step's own deadline comes first.
        outcome = await servers.call(label, arguments, job.step.timeout_seconds + 1)
    except RealmError as error:
        raise StepError(error.diagnostic.message, code=error.code) from error
    job.last_notes.append(
        ToolReturned(
            **job.key,
            call_id="",
            duration_ms=round((time.monotonic() - began) * 1000),
            text="",
            result=outcome.result,
            error=outcome.error,
            cut_chars=outcome.cut_chars,
        )
    )
    if outcome.error is not None:
        raise StepError(f"Tool '{label}' failed: {outcome.error}", code=Code.MCP_TOOL_FAILED)
    return outcome.structured if isinstance(outcome.structured, dict) else {"text": outcome.text}
