"""A `tool` step makes one MCP call, which is pinned and redacted as a model's calls are."""

from dataclasses import replace
from functools import partial

from realm_grammar.diagnostics import RealmError
from realm_grammar.values import Json, JsonObject
from realm_runtime.adapters.contract import Action, Context, StepError
from realm_runtime.codes import Code
from realm_runtime.interpreter import marks
from realm_runtime.interpreter.events import CallWithdrawn, Note
from realm_runtime.tools import ServerFault, ToolServers
from realm_runtime.workers.auto.tool_outputs import ToolOutput
from realm_runtime.workers.job import Incurable, Job, Unable
from realm_runtime.workers.tool_calls import Call, Refused


async def prepare_call(servers: ToolServers, job: Job, arguments: JsonObject) -> Action:
    """Connect and record the call, before the step's time begins. Raises RealmError."""
    try:
        [tool] = await servers.specs(str(job.work), job.step.tool_labels)
    except ServerFault:
        raise
    except RealmError as error:
        raise Unable(*error.diagnostics) from error
    call = await Call.of(job, tool, "", arguments)
    if isinstance(objection := await call.objection(), Refused) and objection.warning:
        raise Incurable(replace(objection.warning, severity="error"))
    await job.ledger.do(await call.begun())
    return partial(_send, servers, call)


async def _send(
    servers: ToolServers, call: Call, _arguments: JsonObject, _context: Context
) -> Json:
    job, tool, label, notes = call.job, call.tool, call.tool.label, list[Note]()
    if tool.read_only:
        job.may_have_acted.clear()
    try:
        # The step's own deadline comes first.
        outcome = await call.send(servers, job.step.timeout_seconds + 5, notes)
    finally:
        job.last_notes.extend(notes)
        if any(isinstance(note, CallWithdrawn) for note in notes):
            job.may_have_acted.clear()
    job.last_notes.extend(job.hidden_in(f"a result of '{label}'", outcome.hidden))
    job.last_notes.extend(job.blocked(outcome.blocked))
    if outcome.error is not None:
        raise StepError(
            f"Tool '{label}' failed: {outcome.error}",
            code=Code.MCP_TOOL_FAILED,
            may_have_acted=outcome.result is None and not tool.read_only,
        )
    is_structured = isinstance(outcome.structured, dict)
    output = outcome.structured if is_structured else {"text": outcome.whole_text}
    if outcome.marks and marks.Marks(has_cut=True).found_in(output):
        job.last_notes.append(job.cut_from(label, "what is not text"))
    return ToolOutput(output or {}, outcome.parsed, outcome.files)
