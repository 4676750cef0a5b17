"""Gets a conversation's next turn, making room or falling back where a request needs it."""

from collections.abc import Awaitable, Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import PurePath

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.interpreter.events import Cleared, ModelReplied, Warned
from realm_runtime.models.conversation import (
    Caching,
    Media,
    ModelRequest,
    ModelTurn,
    ToolTurn,
    UserTurn,
)
from realm_runtime.projects import Project
from realm_runtime.system.threads import in_thread, maybe_in_thread
from realm_runtime.tools.spec import ToolSpec
from realm_runtime.workers.agent import attachments, wording
from realm_runtime.workers.agent import context_window as room
from realm_runtime.workers.agent.attachments import TEXT, Attachment
from realm_runtime.workers.agent.batching import ResultsUnavailable
from realm_runtime.workers.agent.caching import can_cache
from realm_runtime.workers.agent.dropped_prompts import dropped, was_dropped
from realm_runtime.workers.agent.requests import Requests
from realm_runtime.workers.agent.sharing import task_turns
from realm_runtime.workers.agent.transcript import Transcript, without_text
from realm_runtime.workers.job import Job


class Attached:
    """A step's files, as its model is shown them."""

    def __init__(self, job: Job, files: Sequence[Attachment]) -> None:
        hide = job.redactor.text
        self.files = files
        self.facts = [file.facts | {"name": hide(file.name)} for file in files]
        named = [(hide(PurePath(file.name).name), file) for file in files]
        self.hidden = job.redactor.names_in([file.text for file in files])
        self.shown: list[tuple[str, str | Media]] = [
            (
                it.name,
                wording.attached(name, hide(it.text)) if it.type == TEXT else it.as_media(name),
            )
            for name, it in named
        ]
        """Each file's path is given with what the model is sent of it."""
        self.warnings = [
            Warned(warning=_assumed(job.work.step, name, file.assumed_encoding).to_json())
            for name, file in named
            if file.assumed_encoding
        ]
        self.chars = sum(len(each) for _, each in self.shown if isinstance(each, str))
        self.media = tuple(each for _, each in self.shown if isinstance(each, Media))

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
        self._on_trial: list[str] = []
        """These results are left out to see if that helps, and are cleared only if it does."""

    async def next_turn(self, tools: tuple[ToolSpec, ...]) -> tuple[ModelTurn, ModelReplied]:
        """Return a whole turn, and its note for the caller. Raises RealmError or Queued."""
        while True:
            require_taken(self._requests, self._attached.media)
            has_rounds = sum(isinstance(turn, ToolTurn) for turn in self._said.turns) > 1
            if has_rounds and not (self._requests.batch or self._on_trial):
                window = await self._requests.window()
                await self._clear(self._window.to_clear(self._request(tools), window))
            request = self._request(tools)
            try:
                turn, reply = await self._requests.ask(request, self._said, self._note)
            except RealmError as error:
                if isinstance(error, ResultsUnavailable) or not await self._mended(error):
                    raise
            else:
                if self._on_trial:
                    self._window.after_refusal()
                    await self._clear(self._on_trial)
                    self._on_trial = []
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
        said, step, choice = self._as_tried(), self._job.step, self._requests.model.choice
        prompt, *turns = said.turns_for(choice)
        assert isinstance(prompt, UserTurn)
        start = self._requests.start if can_cache(choice) else None
        task = task_turns(prompt.text, self._attached.shown, start, said.system)
        has_tools = bool(tools) and not said.closing
        # The request after the last call has no tools, so it begins differently.
        is_last = len(said.tools_called) + said.refusals + 1 >= step.max_tool_calls
        is_exact = all(turn.native is not None for turn in turns if isinstance(turn, ModelTurn))
        return ModelRequest(
            step=str(self._job.work),
            system=said.system,
            turns=(*task, *turns),
            tools=() if said.closing else tools,
            answer_schema=None if step.is_plain_text else step.answer_schema,
            wants_text=step.is_plain_text,
            keep_thinking=is_exact and not said.closing,
            may_decline=said.is_brief and not said.closing,
            caching=Caching(history=has_tools and bool(turns), end=has_tools and not is_last),
        )

    def _as_tried(self) -> Transcript:
        if not self._on_trial:
            return self._said
        trial = deepcopy(self._said)
        trial.add(Cleared(**self._job.key, call_ids=self._on_trial))
        return trial

    async def _mended(self, error: RealmError) -> bool:
        details, said = error.diagnostic.details, self._said
        if details.get("kind") == "context_full":
            self._on_trial = []
            return await self._clear(self._window.after_refusal())
        if details.get("about") == "media" and any(result.images for result in said.results):
            warning = room.cleared(self._job.work.step, "images of its tools", "which it refused")
            images_of = room.refused_images(said, error)
            call_ids = None if images_of is None else list[str]()
            cleared = Cleared(**self._job.key, call_ids=call_ids, images_of=images_of)
            await self._note(cleared, Warned(warning=warning.to_json()))
            return True
        thoughts = (turn.keep_thinking for turn in said.turns if isinstance(turn, ModelTurn))
        if details.get("about") == "thinking" and any(thoughts):
            # Thinking is bound to the system text and the tools, and one of those has changed.
            await self._note(Cleared(**self._job.key, call_ids=[]))
            return True
        if room.may_be_too_long(said, error.diagnostic) and (
            more := room.ContextWindow(self._as_tried(), 0).after_refusal()
        ):
            self._on_trial += more
            return True
        self._on_trial = []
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
