"""Decides what of a request is cached. Only what will be read again is worth its premium."""

from dataclasses import replace

from realm_grammar.values import compact
from realm_runtime.models import ModelChoice
from realm_runtime.models.conversation import Caching, ModelRequest, UserTurn
from realm_runtime.models.services import SERVICES, speaks_messages
from realm_runtime.workers.agent.sharing import LEAST_CACHED_CHARS, SharedStart

_LEAST_BATCH_READERS = 5
"""Fewer elements cost less at the batch's price than with one of them sent first."""


def can_cache(choice: ModelChoice) -> bool:
    return choice.provider in SERVICES and choice.prompt_cache != "off"


def is_worth_sharing(
    request: ModelRequest, choice: ModelChoice, start: SharedStart, *, is_batched: bool
) -> bool:
    if not can_cache(choice) or start.readers < (_LEAST_BATCH_READERS if is_batched else 2):
        return False
    if isinstance(task := request.turns[0], UserTurn) and task.is_shared:
        return True
    tools = [(tool.description, tool.input_schema) for tool in request.tools]
    return len(request.system) + len(compact([tools, request.answer_schema])) >= LEAST_CACHED_CHARS


def with_caching(
    request: ModelRequest, choice: ModelChoice, *, is_shared: bool, is_batched: bool
) -> ModelRequest:
    """The request's own `caching` says what its conversation will send again."""
    if not can_cache(choice):
        return replace(request, caching=Caching())
    # A batch's next turn comes too late for the cache, and its other elements may too.
    own = Caching() if is_batched else request.caching
    is_long = is_shared and is_batched and speaks_messages(choice.provider)
    start = is_shared or own.history or own.end or choice.prompt_cache != "auto"
    caching = replace(own, start=start, is_long=is_long or choice.prompt_cache == "long")
    return replace(request, caching=caching)


def pays_for_long_cache(request: ModelRequest, choice: ModelChoice) -> bool:
    return request.caching.is_long and not choice.is_chat
