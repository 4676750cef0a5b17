"""Tells from a server's count of tokens that it dropped part of what it was sent.

The server's tokenizer is not known, so each test rests on the fewest tokens that a text can have.
"""

import re
from collections.abc import Iterable, Sequence

from realm_grammar.diagnostics import Diagnostic
from realm_runtime.codes import Code
from realm_runtime.models.conversation import ModelRequest, ModelTurn, ToolTurn, Turn, UserTurn
from realm_runtime.workers.agent.context_window import CHARS_PER_TOKEN
from realm_runtime.workers.agent.transcript import size_of

_LEAST_REAL_COUNT = 256
"""No window is this small, so a server that reports less does not really count."""
_ALLOWANCE_TOKENS = 256
_ALLOWANCE_SHARE = 0.05
"""A gateway may send two requests to hosts whose chat templates differ by this much."""
_USUAL_CHARS_PER_TOKEN = 6
"""A count that leaves no more characters than this for each token is not looked into."""
_FEWEST_CHARS_PER_TOKEN = 2
_WORD = re.compile(r"[^\W_]{1,16}")
_LEAST_TOKENS_PER_WORD = 2 / 3


def was_dropped(request: ModelRequest, count: int, before: int | None, window: int | None) -> bool:
    """`before` is the same model's count of the last request, if this one only adds to that.

    `window` is the one that the user stated. A price list does not know how a server was started.
    """
    if window and window - 1 <= count <= window:
        return True  # A server that cuts a prompt to fit fills its window exactly.
    replies = [at for at, turn in enumerate(request.turns) if isinstance(turn, ModelTurn)]
    added = request.turns[replies[-1] + 1 :] if replies else ()
    if not (_is_too_few(request, count) or _grew_too_little(added, count, before)):
        return False
    # A server that leaves out what it had cached counts only the newest turns. That is believed
    # where the stated window holds the whole conversation.
    is_held = window and _size(request) / CHARS_PER_TOKEN <= window
    return not (is_held and replies and _may_be_count_of(request.turns[replies[-1] :], count))


def dropped(model: str, count: int, request: ModelRequest) -> Diagnostic:
    return Diagnostic(
        Code.PROMPT_DROPPED,
        f"The server of {model} dropped part of the prompt: it counted {count:,} tokens for "
        f"{_size(request):,} characters. Its reply was not used.",
        "Give the model a larger window, as with OLLAMA_CONTEXT_LENGTH, or use another model. "
        "In realm.yaml, state the window as 'context_window' in an alias for the model, so that "
        "old tool results are cleared to fit it. Then continue the run.",
        details={"kind": "prompt_dropped", "input_tokens": count},
    )


def _is_too_few(request: ModelRequest, count: int) -> bool:
    if count < _LEAST_REAL_COUNT or _size(request) <= count * _USUAL_CHARS_PER_TOKEN:
        return False
    return count < _least_tokens([UserTurn(request.system), *request.turns])


def _grew_too_little(added: Sequence[Turn], count: int, before: int | None) -> bool:
    if before is None or before < _LEAST_REAL_COUNT:
        return False
    # After a user's message, which also carries a tool's images, a template may omit thinking.
    for turn in added:
        if not isinstance(turn, ToolTurn) or any(result.images for result in turn.results):
            return False
    allowance = max(_ALLOWANCE_TOKENS, before * _ALLOWANCE_SHARE)
    return count + allowance < before + _least_tokens(added)


def _may_be_count_of(turns: Sequence[Turn], count: int) -> bool:
    most = sum(map(size_of, turns)) / _FEWEST_CHARS_PER_TOKEN + _ALLOWANCE_TOKENS
    return _least_tokens(turns) <= count <= most


def _least_tokens(turns: Iterable[Turn]) -> float:
    """Only words count: one token can hold a long run of blanks or dashes, and images vary."""
    texts: list[str] = []
    for turn in turns:
        if isinstance(turn, ToolTurn):
            texts += (result.text for result in turn.results)
        elif isinstance(turn, UserTurn):
            texts.append(turn.text)
    return sum(1 for text in texts for _ in _WORD.finditer(text)) * _LEAST_TOKENS_PER_WORD


def _size(request: ModelRequest) -> int:
    return len(request.system) + sum(map(size_of, request.turns))
