"""Makes a model's tool calls, or says why one is not made."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping

from realm_grammar.diagnostics import RealmError
from realm_runtime.interpreter import marks
from realm_runtime.interpreter.commands import Hold
from realm_runtime.interpreter.events import Note, ToolCalled, ToolReturned, Warned
from realm_runtime.models.conversation import ToolCall
from realm_runtime.tools import ServerFault, ToolOutcome, ToolServers
from realm_runtime.tools.spec import ToolSpec
from realm_runtime.workers.agent import wording
from realm_runtime.workers.agent.tries import Tries
from realm_runtime.workers.job import Job
from realm_runtime.workers.tool_calls import Call, Refused, as_offered


class Calls:
    def __init__(
        self, job: Job, servers: ToolServers, note: Callable[..., Awaitable[None]]
    ) -> None:
        self._job, self._servers, self._note = job, servers, note
        self._tools: Mapping[str, ToolSpec] = {}

    async def tools(self) -> dict[str, ToolSpec]:
        """The step's tools as the model is offered them, by the name that it sees."""
        job, tries = self._job, Tries(self._job.step)
        while True:
            try:
                specs = await self._servers.specs(str(job.work), job.step.tools)
            except ServerFault as fault:
                await tries.wait_or_raise(fault, fault.retry_after)
            else:
                self._tools = {tool.name: tool for tool in specs}
                return {tool.name: await as_offered(job, tool) for tool in specs}

    async def make(self, asked: ToolCall) -> Hold | None:
        """Raises RealmError if the server stays away, or failed during a call that may act."""
        job, tool = self._job, self._tools.get(asked.name)
        if not (tool and isinstance(asked.arguments, dict)):
            why = (
                wording.BAD_ARGUMENTS
                if tool
                else wording.unlisted_tool(asked.name, list(self._tools.values()))
            )
            label, args = (
                tool.label if tool else job.redactor.text(asked.name),
                job.redactor.value(asked.arguments),
            )
            called = ToolCalled(
                **job.key, call_id=asked.id, tool=label, args=args, harmless=True, refused=True
            )
            await self._note(called, self.failed(asked.id, why))
            return None
        call = await Call.of(job, tool, asked.id, asked.arguments)
        if isinstance(objection := await call.objection(), Refused):
            warnings = [Warned(warning=objection.warning.to_json())] if objection.warning else []
            said = self.failed(asked.id, f"This call was not made: {objection.why}.")
            await self._note(*warnings, await call.begun(refused=True), said)
        elif objection is None:
            await self._with_retries(call)
        return objection if isinstance(objection, Hold) else None

    def failed(self, call_id: str, why: str) -> ToolReturned:
        why = self._job.redactor.text(why)
        return ToolReturned(**self._job.key, call_id=call_id, duration_ms=0, text=why, error=why)

    async def _with_retries(self, call: Call) -> None:
        tries = Tries(self._job.step)
        while True:
            try:
                return await self._once(call)
            except ServerFault as fault:
                if fault.sent and not call.tool.read_only:
                    raise
                await tries.wait_or_raise(fault, fault.retry_after)

    async def _once(self, call: Call) -> None:
        job, notes = self._job, list[Note]()
        await self._servers.specs(str(job.work), [call.tool.label])
        await self._note(await call.begun())
        try:
            outcome = await call.send(self._servers, job.step.tool_timeout, notes)
        except RealmError:
            await self._note(*notes)
            raise
        await self._note(*notes, *self._alterations(call.tool.label, outcome))

    def _alterations(self, label: str, outcome: ToolOutcome) -> Iterator[Warned]:
        yield from self._job.hidden_in(f"a result of '{label}'", outcome.hidden)
        left_out: Iterable[tuple[object, str]] = (
            (outcome.cut_chars, "the end of a long text"),
            (outcome.marks, "what is not text"),
        )
        for is_so, what in left_out:
            if is_so:
                yield Warned(warning=marks.cut(self._job.work.step, label, what).to_json())
