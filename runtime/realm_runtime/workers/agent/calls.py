"""Makes a model's tool calls, or says why one is not made."""

import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping

from realm_grammar.diagnostics import RealmError
from realm_runtime.interpreter import marks
from realm_runtime.interpreter.events import CallWithdrawn, ToolCalled, ToolReturned, Warned
from realm_runtime.models.conversation import ToolCall
from realm_runtime.tools import ServerFault, ToolOutcome, ToolServers
from realm_runtime.tools.spec import ToolSpec
from realm_runtime.workers.agent import wording
from realm_runtime.workers.agent.requests import milliseconds_since
from realm_runtime.workers.agent.tries import Tries
from realm_runtime.workers.job import Job


async def tools_of(job: Job, servers: ToolServers) -> dict[str, ToolSpec]:
    """The step's tools, by the name that the model sees."""
    tries = Tries(job.step)
    while True:
        try:
            return {tool.name: tool for tool in await servers.specs(str(job.work), job.step.tools)}
        except ServerFault as fault:
            await tries.wait_or_raise(fault, fault.retry_after)


class Calls:
    def __init__(
        self,
        job: Job,
        servers: ToolServers,
        tools: Mapping[str, ToolSpec],
        note: Callable[..., Awaitable[None]],
    ) -> None:
        self._job, self._servers, self._tools, self._note = job, servers, tools, note

    async def make(self, call: ToolCall) -> None:
        """Raises RealmError if the server stays away, or failed during a call that may act."""
        job, tool = self._job, self._tools.get(call.name)
        if why := await self._objection(call, tool):
            label = tool.label if tool else job.redactor.text(call.name)
            called = ToolCalled(
                **job.key, call_id=call.id, tool=label, args=call.arguments, harmless=True
            )
            return await self._note(called, self.failed(call.id, why))
        assert tool is not None
        tries = Tries(job.step)
        while True:
            try:
                return await self._once(call, tool)
            except ServerFault as fault:
                if fault.sent and not tool.read_only:
                    raise
                await tries.wait_or_raise(fault, fault.retry_after)

    def failed(self, call_id: str, why: str) -> ToolReturned:
        return ToolReturned(**self._job.key, call_id=call_id, duration_ms=0, text=why, error=why)

    async def _objection(self, call: ToolCall, tool: ToolSpec | None) -> str | None:
        job = self._job
        if tool is None:
            return job.redactor.text(wording.unlisted_tool(call.name, list(self._tools.values())))
        if not isinstance(call.arguments, dict):
            return wording.BAD_ARGUMENTS
        if tool.non_destructive or job.step.allow_redacted:
            return None
        mark = await job.ledger.read(lambda run: run.marks.found_in(call.arguments))
        if mark:
            await self._note(
                Warned(warning=marks.refused(job.work.step, tool.label, mark).to_json())
            )
        return mark and wording.holds_mark(mark)

    async def _once(self, call: ToolCall, tool: ToolSpec) -> None:
        job, key = self._job, self._job.key
        await self._servers.specs(str(job.work), [tool.label])
        await self._note(
            ToolCalled(
                **key,
                call_id=call.id,
                tool=tool.label,
                args=call.arguments,
                harmless=tool.read_only,
            )
        )
        began = time.monotonic()
        try:
            outcome = await self._servers.call(tool.label, call.arguments, job.step.tool_timeout)
        except RealmError as error:
            is_sent, why = isinstance(error, ServerFault) and error.sent, error.diagnostic.to_json()
            if tool.read_only or not is_sent:
                await self._note(CallWithdrawn(**key, call_id=call.id, error=why, sent=is_sent))
            raise
        returned = ToolReturned(
            **key,
            call_id=call.id,
            duration_ms=milliseconds_since(began),
            text=outcome.text,
            result=outcome.result,
            error=outcome.error,
            cut_chars=outcome.cut_chars,
        )
        await self._note(returned, *self._alterations(tool.label, outcome))

    def _alterations(self, label: str, outcome: ToolOutcome) -> Iterator[Warned]:
        yield from self._job.hidden_in(f"a result of '{label}'", outcome.hidden)
        left_out: Iterable[tuple[object, str]] = (
            (outcome.cut_chars, "the end of a long text"),
            (outcome.marks, "what is not text"),
        )
        for is_so, what in left_out:
            if is_so:
                yield Warned(warning=marks.cut(self._job.work.step, label, what).to_json())
