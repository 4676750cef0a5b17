"""Gets a conversation's next turn, making room or falling back where a request needs it."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import PurePath

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.interpreter.events import Cleared, ModelReplied, Warned
from realm_runtime.models.conversation import Media, ModelRequest, ModelTurn, ToolTurn, UserTurn
from realm_runtime.projects import Project
from realm_runtime.system.threads import in_thread, maybe_in_thread
from realm_runtime.tools.spec import ToolSpec
from realm_runtime.workers.agent import attachments, wording
from realm_runtime.workers.agent import context_window as room
from realm_runtime.workers.agent.attachments import TEXT, Attachment
from realm_runtime.workers.agent.dropped_prompts import dropped, was_dropped
from realm_runtime.workers.agent.requests import Requests
from realm_runtime.workers.agent.transcript import Transcript, without_text
from realm_runtime.workers.job import Job


class Attached:
    """A step's files, as its model is shown them."""

    def __init__(self, job: Job, files: Sequence[Attachment]) -> None:
        hide = job.redactor.text
        self.files = files
        self.facts = [file.facts | {"name": hide(file.name)} for file in files]
        named = [(hide(PurePath(file.name).name), file) for file in files]
        texts = [(name, file.text) for name, file in named if file.type == TEXT]
        self.hidden = job.redactor.names_in([text for _, text in texts])
        self.texts = [wording.attached(name, hide(text)) for name, text in texts]
        self.warnings = [
            Warned(warning=_assumed(job.work.step, name, file.assumed_encoding).to_json())
            for name, file in named
            if file.assumed_encoding
        ]
        self.chars = sum(map(len, self.texts))
        self.media = tuple(file.as_media(name) for name, file in named if file.type != TEXT)

    @classmethod
    async def of(cls, job: Job, project: Project) -> "Attached":
        """Raises RealmError."""
        if not job.step.attachments:
            return cls(job, [])
        names = await job.ledger.read(partial(attachments.names_for, work=job.work))
        attached: Attached = await in_thread(
            lambda: cls(job, [*attachments.read_all(names, project, job)])
        )
        return attached


class Asking:
    def __init__(
        self,
        job: Job,
        requests: Requests,
        said: Transcript,
        attached: Attached,
        note: Callable[..., Awaitable[None]],
    ) -> None:
        self._job, self._requests, self._said = job, requests, said
        self._attached, self._note = attached, note
        self._window = room.ContextWindow(said, attached.chars)

    async def next_turn(self, tools: tuple[ToolSpec, ...]) -> tuple[ModelTurn, ModelReplied]:
        """A whole turn, and the note of it for the caller to record. Raises RealmError."""
        while True:
            require_taken(self._requests, self._attached.media)
            if sum(isinstance(turn, ToolTurn) for turn in self._said.turns) > 1:
                window = await self._requests.window()
                await self._clear(self._window.to_clear(self._request(tools), window))
            request = self._request(tools)
            try:
                turn, reply = await self._requests.ask(request, self._said.is_brief, self._note)
            except RealmError as error:
                if not await self._mended(error):
                    raise
            else:
                if turn.usage and self._requests.may_drop_prompts:
                    await self._require_whole_prompt(request, reply, turn.usage.input_tokens)
                return turn, reply

    def ways_to_reply(self, tools: tuple[ToolSpec, ...]) -> str:
        return self._requests.ways_to_reply(self._request(tools))

    async def _require_whole_prompt(
        self, request: ModelRequest, reply: ModelReplied, count: int
    ) -> None:
        """Of a reply to a dropped prompt only the cost is recorded, so no later drive takes it."""
        before, window = self._said.count_by(reply), self._requests.model.alias.context_window
        if await maybe_in_thread(partial(was_dropped, request, count, before, window), request):
            await self._note(replace(without_text(reply), stop="discarded"))
            raise RealmError(dropped(self._requests.model.name, count, request))

    def _request(self, tools: tuple[ToolSpec, ...]) -> ModelRequest:
        said, attached, step = self._said, self._attached, self._job.step
        task, *turns = said.turns_for(self._requests.model.choice)
        assert isinstance(task, UserTurn)
        task = replace(task, text="\n\n".join([*attached.texts, task.text]), media=attached.media)
        is_exact = all(turn.native is not None for turn in turns if isinstance(turn, ModelTurn))
        return ModelRequest(
            step=str(self._job.work),
            system=said.system,
            turns=(task, *turns),
            tools=() if said.closing else tools,
            answer_schema=None if step.is_plain_text else step.answer_schema,
            wants_text=step.is_plain_text,
            keep_thinking=is_exact and not said.closing,
            may_decline=said.is_brief and not said.closing,
        )

    async def _mended(self, error: RealmError) -> bool:
        details = error.diagnostic.details
        if details.get("kind") == "context_full":
            return await self._clear(self._window.after_refusal())
        results = (r for t in self._said.turns if isinstance(t, ToolTurn) for r in t.results)
        if details.get("about") == "media" and any(result.images for result in results):
            warning = room.cleared(self._job.work.step, "its tools' images", "which it refused")
            await self._note(Cleared(**self._job.key), Warned(warning=warning.to_json()))
            return True
        if fell_back := details.get("passing") and await self._requests.fall_back(error):
            await self._note(Warned(warning=fell_back.to_json()))
            self._window = room.ContextWindow(self._said, self._attached.chars)
        return bool(fell_back)

    async def _clear(self, call_ids: list[str]) -> bool:
        if call_ids:
            warning = room.cleared(self._job.work.step, "its oldest tool results", "to make room")
            cleared = Cleared(**self._job.key, call_ids=call_ids)
            await self._note(cleared, Warned(warning=warning.to_json()))
        return bool(call_ids)


def _assumed(step: str, name: str, encoding: str) -> Diagnostic:
    message = f"Step '{step}': '{name}' is not UTF-8, so it was read as {encoding}."
    hint = "To choose, give the step an 'encoding'."
    return Diagnostic(Code.ENCODING_ASSUMED, message, hint, "warn", step=step)


def require_taken(requests: Requests, media: Sequence[Media]) -> None:
    for each in media:
        if why := requests.provider.media_obstacle(each):
            raise attachments.refused(each.name, why, "Change the file, or use another model.")
