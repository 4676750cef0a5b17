"""Keeps a conversation within its model's window, by clearing the oldest tool results."""

import math
import re

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.models.conversation import ModelRequest, ToolTurn
from realm_runtime.models.failures import TOO_LONG
from realm_runtime.workers.agent.transcript import Transcript, can_be_cleared, size_of

CHARS_PER_TOKEN = 3
"""Fewer than in prose, as tool results are mostly JSON and code."""
_MOST_CHARS_PER_TOKEN = 12
_FULL = 0.9
_KEPT = 0.5
"""Much is cleared at once, since each clearing also loses the provider's cache."""
_USUAL_REPLY_TOKENS = 16_384
_SMALLEST_WINDOW_CHARS = 4000
_TOO_MANY_IMAGES = re.compile(r"many|(at most|more than|maximum of) \d+ image", re.IGNORECASE)
_OF_ONE_IMAGE = re.compile(
    r"large|small|size|dimension|pixel|exceed|pars|process|decod|format", re.I
)


class ContextWindow:
    def __init__(self, said: Transcript, attached_chars: int) -> None:
        self._said, self._attached_chars = said, attached_chars
        self._refused_size = math.inf

    def to_clear(self, request: ModelRequest, window: int | None) -> list[str]:
        """Before a request. Results that the model has not yet seen stay."""
        said, size = self._said, self._said.size
        share = size / self._refused_size
        if window:
            reply = min(request.max_output_tokens or _USUAL_REPLY_TOKENS, window // 4)
            tokens, then = said.counted or (0, -self._attached_chars - len(str(request.tools)))
            tokens = max(tokens, then // _MOST_CHARS_PER_TOKEN) + (size - then) // CHARS_PER_TOKEN
            share = max(share, tokens / (window - reply))
        return self._oldest(size * (1 - _KEPT / share), unseen=False) if share > _FULL else []

    def after_refusal(self) -> list[str]:
        """Nothing if no more room can be made. The very last result stays."""
        size = self._said.size
        self._refused_size = min(self._refused_size, size)
        wanted = size * (1 - _KEPT)
        return self._oldest(wanted, unseen=False) or self._oldest(wanted, unseen=True)

    def _oldest(self, wanted: float, *, unseen: bool) -> list[str]:
        turns = [turn for turn in self._said.turns if isinstance(turn, ToolTurn)]
        results = [result for turn in (turns if unseen else turns[:-1]) for result in turn.results]
        chosen = []
        for result in filter(can_be_cleared, results[:-1] if unseen else results):
            chosen.append(result.call_id)
            if (wanted := wanted - size_of(result)) <= 0:
                break
        return chosen


def may_be_too_long(said: Transcript, refusal: Diagnostic) -> bool:
    """Say whether a refusal that Realm cannot explain may be a server's way of saying so."""
    kind, about = refusal.details.get("kind"), refusal.details.get("about")
    is_unexplained = kind == "rejected" and about in (None, "max_output_tokens", "tools")
    is_said = kind == "overloaded" and TOO_LONG.search(refusal.message)
    return said.size > _SMALLEST_WINDOW_CHARS and bool(is_unexplained or is_said)


def refused_images(said: Transcript, error: RealmError) -> list[str] | None:
    """List the calls whose images are to go. With None, the model takes no images at all."""
    with_images = [result.call_id for result in said.results if result.images]
    if named := [each for each in getattr(error, "refused_calls", ()) if each in with_images]:
        return named
    if _TOO_MANY_IMAGES.search(error.diagnostic.message) and with_images[1:]:
        return with_images[: len(with_images) // 2]
    last = next(turn for turn in reversed(said.turns) if isinstance(turn, ToolTurn))
    unseen = [result.call_id for result in last.results if result.images]
    has_seen_some = len(unseen) < len(with_images)
    if not (has_seen_some or _OF_ONE_IMAGE.search(error.diagnostic.message)):
        return None
    return unseen or with_images


def cleared(step: str, what: str, why: str) -> Diagnostic:
    message = f"Step '{step}': the model was no longer sent {what}, {why}."
    return Diagnostic(
        Code.CONTEXT_CLEARED, message, "They are still on the record.", "warn", step=step
    )
