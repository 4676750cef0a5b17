"""An auto step's `tool`: one MCP call, pinned and redacted as a model's calls are."""

import time
from dataclasses import replace
from functools import partial

from realm_grammar.diagnostics import RealmError
from realm_grammar.values import Json, JsonObject
from realm_runtime.adapters.contract import Action, Context, StepError
from realm_runtime.codes import Code
from realm_runtime.interpreter import marks
from realm_runtime.interpreter.events import CallWithdrawn, ToolCalled, ToolReturned, Warned
from realm_runtime.system.threads import aside
from realm_runtime.tools import ServerFault, ToolServers
from realm_runtime.tools.spec import ToolSpec
from realm_runtime.workers.auto.text_results import JsonText
from realm_runtime.workers.job import Incurable, Job, Unable


async def prepare_call(servers: ToolServers, job: Job, arguments: JsonObject) -> Action:
    """Connect and record the call, before the step's time begins. Raises RealmError."""
    try:
        [tool] = await servers.specs(str(job.work), job.step.tool_labels)
    except ServerFault:
        raise
    except RealmError as error:
        raise Unable(*error.diagnostics) from error
    is_guarded = not (tool.non_destructive or job.step.allow_redacted)
    if is_guarded and (mark := await job.ledger.read(lambda run: run.marks.found_in(arguments))):
        raise Incurable(replace(marks.refused(str(job.work), tool.label, mark), severity="error"))
    await job.ledger.do(
        ToolCalled(
            **job.key,
            call_id="",
            tool=tool.label,
            args=await aside(partial(job.redactor.value, arguments), arguments),
            harmless=tool.read_only,
        )
    )
    return partial(_call, servers, job, tool)


async def _call(
    servers: ToolServers, job: Job, tool: ToolSpec, arguments: JsonObject, _context: Context
) -> Json:
    label, began = tool.label, time.monotonic()
    if tool.read_only:
        job.may_have_acted.clear()
    try:
        # The step's own deadline comes first.
        outcome = await servers.call(label, arguments, job.step.timeout_seconds + 5)
    except RealmError as error:
        is_sent = isinstance(error, ServerFault) and error.sent
        if tool.read_only or not is_sent:
            job.may_have_acted.clear()
            why = error.diagnostic.to_json()
            job.last_notes.append(CallWithdrawn(**job.key, call_id="", error=why, sent=is_sent))
        raise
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
    job.last_notes.extend(job.hidden_in(f"a result of '{label}'", outcome.hidden))
    if outcome.error is not None:
        raise StepError(
            f"Tool '{label}' failed: {outcome.error}",
            code=Code.MCP_TOOL_FAILED,
            may_have_acted=outcome.result is None and not tool.read_only,
        )
    is_structured = isinstance(outcome.structured, dict)
    output = outcome.structured if is_structured else {"text": outcome.whole_text}
    if outcome.marks and marks.Marks(has_cut=True).found_in(output):
        left_out = marks.cut(job.work.step, label, "what is not text")
        job.last_notes.append(Warned(warning=left_out.to_json()))
    return output if outcome.parsed is None else JsonText(outcome.whole_text, outcome.parsed)
