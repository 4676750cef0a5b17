"""Finds what all elements of a step send alike, so that the provider can cache it once."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from itertools import takewhile
from os.path import commonprefix

from realm_compiler.program.reads import Read, mapped_reads
from realm_compiler.program.resolving import Reference
from realm_grammar.templates import Halt
from realm_grammar.values import Json
from realm_runtime.interpreter.events import ModelReplied, Work
from realm_runtime.interpreter.prompts import Prompt, attachment_names, prompt_for
from realm_runtime.interpreter.scope import Visible
from realm_runtime.interpreter.state import RunState
from realm_runtime.models.conversation import Media, UserTurn
from realm_runtime.system import clock
from realm_runtime.workers.job import Job

LEAST_CACHED_CHARS = 2000
"""No provider caches fewer than 512 tokens."""
_LEAST_SPLIT_CHARS = 200
_A_MOMENT_MS = 61_001


@dataclass(slots=True)
class SharedStart:
    text: str
    """Each element's prompt begins with this."""
    files: Collection[str]
    readers: int
    """This many elements had yet to settle when the drive began on them."""
    counts: dict[str, ModelReplied] = field(default_factory=dict)
    """By model, the reply to an element that went first bounds the tokens of what is shared."""
    _warm: set[str] = field(default_factory=set)
    _warming: defaultdict[str, asyncio.Lock] = field(
        default_factory=lambda: defaultdict(asyncio.Lock)
    )

    @asynccontextmanager
    async def warming(self, model: str) -> AsyncIterator[Callable[[], None] | None]:
        """Let one element go first, as a cache can be read only once a reply has begun.

        That one is given a function to call at that moment.
        """
        lock = self._warming[model]

        def warmed() -> None:
            if model not in self._warm:
                self._warm.add(model)
                lock.release()

        await lock.acquire()
        if model in self._warm:
            lock.release()
            yield None
            return
        try:
            yield warmed
            warmed()
        finally:
            if model not in self._warm:
                lock.release()


class SharedStarts:
    """A drive works out each step's start once."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, str], SharedStart] = {}

    def of(self, job: Job, run: RunState) -> SharedStart | None:
        """It is None for work that is not one of several elements."""
        around = reversed(run.elements_of(job.work))
        element = next((it for it in around if len(run.fan_outs[it.step].indexes) > 1), None)
        if element is None:
            return None
        key = element.step, job.plan.as_planned(job.work.step)
        if key not in self._known:
            self._known[key] = _start_of(job, run, element)
        return self._known[key]


def _varies(read: Reference | Read, element: Work) -> bool:
    if read.source not in ("item", "index", "output", "previous", "settlement"):
        return False
    return read.name in (None, element.step) or str(read.name).startswith(f"{element}.")


class _UntilElement(Visible):
    def __init__(self, run: RunState, work: Work, element: Work) -> None:
        super().__init__(run, work)
        self._element = element

    def value(self, reference: Reference) -> Json:
        if _varies(reference, self._element):
            raise Halt
        return super().value(reference)


def _start_of(job: Job, run: RunState, element: Work) -> SharedStart:
    visible, now = _UntilElement(run, job.work, element), clock.now()
    # A prompt that tells the time is the same only up to there.
    prompts = (
        prompt_for(run, job.work, at, job.redactor, visible) for at in (now, now + _A_MOMENT_MS)
    )
    text = _common_start(*(each.text if isinstance(each, Prompt) else "" for each in prompts))

    def is_shared(written: Json) -> bool:
        found = mapped_reads(visible.names, "attachments", written)
        return not any(_varies(read, element) for read in found)

    files = attachment_names(run, job.work, is_shared)
    readers = run.fan_outs[element.step].unsettled
    return SharedStart(text, files if isinstance(files, list) else (), readers)


def task_turns(
    prompt: str, files: Sequence[tuple[str, str | Media]], start: SharedStart | None, system: str
) -> list[UserTurn]:
    """Return the task as one turn or, if that lets much be cached, as a shared and an own one."""
    whole = [_turn([shown for _, shown in files], prompt)]
    if start is None:
        return whole
    leading = list(takewhile(lambda file: file[0] in start.files, files))
    own = [shown for _, shown in files[len(leading) :]]
    common = _common_start(prompt, start.text)
    if own and len(common) < _LEAST_SPLIT_CHARS:  # So little is no reason to move the prompt.
        common = ""
    shared = _turn([shown for _, shown in leading], common)
    least = max(_LEAST_SPLIT_CHARS, LEAST_CACHED_CHARS - len(system))
    if not shared.media and len(shared.text) < least:
        return whole
    # The files keep their order, and none comes inside the prompt.
    after = [UserTurn(prompt[len(common) :]), _turn(["", *own], "")]
    rest = after if common else [_turn(own, prompt)]
    return [replace(shared, is_shared=True), *(it for it in rest if it.media or it.text.strip())]


def _turn(files: Sequence[str | Media], text: str) -> UserTurn:
    texts = [each for each in files if isinstance(each, str)]
    media = tuple(each for each in files if isinstance(each, Media))
    return UserTurn("\n\n".join([*texts, text]), media)


def _common_start(one: str, other: str) -> str:
    return other if one.startswith(other) else commonprefix([one, other])  # noqa: RUF071
