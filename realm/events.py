"""A run's progress, read from its record, whichever process drives it."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from functools import partial

from realm_grammar.diagnostics import Diagnostic
from realm_runtime.engine import Engine, with_retries
from realm_runtime.system import clock
from realm_runtime.system.threads import in_thread
from realm_runtime.views.history import Kind

_POLL_SECONDS = 0.05


@dataclass(frozen=True, slots=True)
class Event:
    kind: Kind
    step: str | None
    at: str
    text: str = ""
    """A reason, a remark, a tool's name or a gate's choice."""
    error: Diagnostic | None = None
    by: str | None = None


class Events:
    """For `for` or `async for`. Each pass begins at the run's start."""

    def __init__(self, engine: Engine, run_id: str, follow: bool) -> None:
        self._engine, self._run_id, self._follow = engine, run_id, follow

    def __iter__(self) -> Iterator[Event]:
        seq: int | None = -1
        while seq is not None:
            events, seq = self._after(seq)
            yield from events
            time.sleep(0 if seq is None else _POLL_SECONDS)

    async def __aiter__(self) -> AsyncIterator[Event]:
        seq: int | None = -1
        while seq is not None:
            events, seq = await in_thread(partial(self._after, seq))
            for event in events:
                yield event
            await asyncio.sleep(0 if seq is None else _POLL_SECONDS)

    def _after(self, seq: int) -> tuple[list[Event], int | None]:
        """With the entry to go on from, unless there will be no more."""
        view = with_retries(
            lambda: self._engine.view_after(self._engine.resolve(self._run_id), seq)
        )
        events = [
            Event(
                each.kind,
                str(each.work) if each.work else None,
                clock.to_text(each.at),
                each.text,
                each.error,
                each.actor["by"] if each.actor else None,
            )
            for each in view.news
        ]
        is_over = not self._follow or (view.ending and not view.finalizers)
        return events, None if is_over else seq + len(view.written)
