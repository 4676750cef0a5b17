"""This module makes a model's tool calls, or says why one is not made."""

import asyncio
import base64
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace

from realm_compiler.program.plan import Step
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.limits import MAX_ATTACHMENTS, MAX_TOOL_IMAGE_BYTES
from realm_runtime.codes import Code
from realm_runtime.interpreter import marks
from realm_runtime.interpreter.commands import Hold
from realm_runtime.interpreter.events import Note, ToolCalled, ToolReturned, Warned
from realm_runtime.models.conversation import PDF, Media, ToolCall
from realm_runtime.models.media import media_type_of
from realm_runtime.tools import ServerFault, ToolOutcome
from realm_runtime.tools.built_in import BUILT_IN
from realm_runtime.tools.spec import ToolSpec
from realm_runtime.workers.agent import wording
from realm_runtime.workers.agent.tries import Tries
from realm_runtime.workers.job import Job
from realm_runtime.workers.tool_calls import Call, Refused, as_offered
from realm_runtime.workers.workspaces import Toolbox

_STARTS_RUNS = (":start_run", ":start_run_batch")


def is_out_of_calls(step: Step, tools_called: Sequence[str], refusals: int = 0) -> bool:
    starts = sum(tool.endswith(_STARTS_RUNS) for tool in tools_called)
    is_spent = len(tools_called) + refusals >= step.max_tool_calls
    return is_spent or starts >= (step.max_fan_out or starts + 1)


@dataclass(frozen=True, slots=True)
class Begun:
    """This call is on the record, and has yet to be sent."""

    call: Call
    tries: Tries
    note: str | None
    """The person who approved it said this."""


class Calls:
    def __init__(
        self,
        job: Job,
        toolbox: Toolbox,
        note: Callable[..., Awaitable[object]],
        can_show: Callable[[Media], bool],
    ) -> None:
        self._job, self._toolbox, self._note, self._can_show = job, toolbox, note, can_show
        self._tools: Mapping[str, ToolSpec] = {}

    async def tools(self) -> dict[str, ToolSpec]:
        """Return the step's tools as the model is offered them, by the name that it sees."""
        step = self._job.step
        sandbox = self._toolbox.sandbox
        where = sandbox.described(step.tool_timeout) if sandbox else ""
        own = (BUILT_IN[label] for label in step.built_in)
        specs = [
            *await self._specs(step.served_tools, Tries(step.retry)),
            *(it if step.is_question(it.label) else replace(it, instructions=where) for it in own),
        ]
        self._tools = {tool.name: tool for tool in specs}
        return {tool.name: await as_offered(self._job, tool) for tool in specs}

    async def _specs(self, labels: Sequence[str], tries: Tries) -> Sequence[ToolSpec]:
        while True:
            try:
                return await self._toolbox.servers.specs(str(self._job.work), labels)
            except ServerFault as fault:
                await tries.wait_or_raise(fault, fault.retry_after)

    async def begin(self, asked: ToolCall) -> Begun | Hold | None:
        """Return None if the call is over. Raise RealmError if the server stays away."""
        job, tool = self._job, self._tools.get(asked.name)
        if not (tool and isinstance(asked.arguments, dict)):
            unlisted = wording.unlisted_tool(asked.name, list(self._tools.values()))
            why = wording.BAD_ARGUMENTS if tool else unlisted
            label = tool.label if tool else job.redactor.text(asked.name)
            args = job.redactor.value(asked.arguments)
            called = ToolCalled(
                **job.key, call_id=asked.id, tool=label, args=args, harmless=True, refused=True
            )
            await self._note(called, self.failed(asked.id, why))
            return None
        call = await Call.of(job, tool, asked.id, asked.arguments)
        is_served = not job.step.is_question(tool.label)
        is_ruled = is_served and job.step.rule_for(tool.label)
        disk = self._toolbox.for_tool(tool.label).disk_of(tool.label) if is_ruled else None
        if isinstance(objection := await call.objection(disk), Refused):
            warnings = [Warned(warning=objection.warning.to_json())] if objection.warning else []
            said = self.failed(asked.id, f"This call was not made: {objection.why}.")
            await self._note(*warnings, await call.begun(refused=True), said)
        elif objection is None and is_served:
            await self._announce(begun := Begun(call, Tries(job.step.retry), await call.note()))
            return begun
        elif objection is None:  # A person has answered the question, so there is nothing to send.
            answer = await call.note() or ""
            given = ToolReturned(
                **job.key, call_id=call.id, duration_ms=0, text=answer, result=answer
            )
            await self._note(await call.begun(), given)
        return objection if isinstance(objection, Hold) else None

    def failed(self, call_id: str, why: str) -> ToolReturned:
        why = self._job.redactor.text(why)
        return ToolReturned(**self._job.key, call_id=call_id, duration_ms=0, text=why, error=why)

    async def finish(self, calls: Sequence[Begun]) -> None:
        """Send the calls side by side. Raise RealmError if a server stays away or fails in one."""
        if len(calls) == 1:
            await self._with_retries(calls[0])
            return
        for ending in await asyncio.gather(*map(self._with_retries, calls), return_exceptions=True):
            if ending is not None:
                raise ending

    async def _announce(self, begun: Begun) -> None:
        if (label := begun.call.tool.label) not in self._job.step.built_in:
            await self._specs([label], begun.tries)
        await self._note(await begun.call.begun())

    async def _with_retries(self, begun: Begun) -> None:
        while True:
            try:
                return await self._send(begun.call, begun.note)
            except ServerFault as fault:
                if fault.sent and not begun.call.tool.read_only:
                    raise
                await begun.tries.wait_or_raise(fault, fault.retry_after)
            await self._announce(begun)

    async def _send(self, call: Call, note: str | None) -> None:
        notes = list[Note]()
        try:
            server = self._toolbox.for_tool(call.tool.label)
            outcome = await call.send(server, self._job.step.tool_timeout, notes)
        except RealmError:
            await self._note(*notes)
            raise
        if (images := list(self._images(call, outcome))) and isinstance(notes[-1], ToolReturned):
            text = outcome.text
            for mark, image in images:
                text = text.replace(mark, f"[{image.name}]", 1)
            notes[-1] = replace(notes[-1], text=text, images=[asdict(each) for _, each in images])
            if len(images) == len(outcome.binaries):
                shown = {mark for mark, _ in images}
                outcome = replace(outcome, marks=tuple(set(outcome.marks) - shown))
        if note and isinstance(returned := notes[-1], ToolReturned):
            notes[-1] = replace(returned, text=wording.with_note(returned.text, note))
        await self._note(*notes, *self._alterations(call.tool.label, outcome))

    def _images(self, call: Call, outcome: ToolOutcome) -> Iterator[tuple[str, Media]]:
        """Yield the images and PDFs that the model will see, each with its mark."""
        room = MAX_TOOL_IMAGE_BYTES
        for number, (mark, data) in enumerate(outcome.binaries[:MAX_ATTACHMENTS], 1):
            with suppress(ValueError):
                content = base64.b64decode(data)
                kind, data = media_type_of(content) or "", base64.b64encode(content).decode()
                name = f"{'file' if kind == PDF else 'image'} {number} of {call.id}"
                image = Media(name, kind, data)
                if kind and len(content) <= room and not outcome.error and self._can_show(image):
                    room -= len(content)
                    yield mark, image

    def _alterations(self, label: str, outcome: ToolOutcome) -> Iterator[Warned]:
        yield from self._job.hidden_in(f"a result of '{label}'", outcome.hidden)
        yield from self._job.blocked(outcome.blocked)
        if outcome.has_timed_out:
            step = self._job.work.step
            message = f"Step '{step}': a call of '{label}' timed out, and may have taken effect."
            hint = "If the tool needs longer, raise the step's tool_timeout."
            yield Warned(
                warning=Diagnostic(Code.TOOL_TIMED_OUT, message, hint, "warn", step=step).to_json()
            )
        if outcome.has_replaced:
            yield Warned(warning=marks.replaced(self._job.work.step, label).to_json())
        if outcome.cut_chars:
            yield self._job.cut_from(label, "the end of a long text")
        if outcome.marks:
            yield self._job.cut_from(label, "what is not text")
