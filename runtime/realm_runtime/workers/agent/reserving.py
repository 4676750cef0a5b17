"""The most that one request can use, and the wait until its run's budget has room for that."""

import asyncio
import base64
import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

from realm_compiler.program.names import unnumbered
from realm_grammar.diagnostics import RealmError
from realm_grammar.values import compact
from realm_runtime.interpreter.edit import Edit
from realm_runtime.interpreter.events import ModelReplied, Requested
from realm_runtime.models.claude import traits_of
from realm_runtime.models.conversation import PDF, Media, ModelRequest, ModelTurn, ToolTurn, Turn
from realm_runtime.models.services import speaks_messages
from realm_runtime.system import clock
from realm_runtime.system.threads import maybe_in_thread
from realm_runtime.views.cost import price_of
from realm_runtime.workers.agent.budget import Amount, Budget, Quote, amount
from realm_runtime.workers.endings import INTERRUPTION
from realm_runtime.workers.job import Job

_POLL_SECONDS = 0.02
_LONGEST_REPLY = 128_000
"""No model that is sent no cap replies with more."""
_SAFE_CAP = 16_384
"""Sent where a limit needs a cap, and the model's own is not known."""
_OF_ANTHROPIC, _OF_OTHERS = 300, 100
"""A provider's own text around tools, beyond the room that Realm's own wording leaves."""
_OF_A_MESSAGE = 50
_OF_A_PAGE = 5000
"""An image counts as one page."""
_LEAST_PAGE_BYTES = 10_000


class Reservations:
    """Each conversation has its own reservations."""

    def __init__(self, job: Job, budget: Budget) -> None:
        self._job, self._budget = job, budget
        self._counted: tuple[tuple[Turn, ...], str, int] | None = None
        """The last request's turns, its model, and its tokens in and out."""
        self.last: Requested | None = None
        self.needed: Amount | None = None
        """What the last request would have reserved, if its cap had to be lowered."""

    def counted(self, request: ModelRequest, reply: ModelReplied) -> None:
        if usage := reply.usage:
            model = reply.requested_model or reply.model
            self._counted = request.turns, model, usage["input_tokens"] + usage["output_tokens"]

    async def reserve(
        self, request: ModelRequest, priced: ModelReplied, window: int | None
    ) -> ModelRequest:
        """With the cap that fits. `priced` is a blank reply of its model. Raises RealmError."""
        budget, stated = self._budget, request.max_output_tokens
        safe = usual_cap(priced, window)
        if stated is None and speaks_messages(priced.provider):
            stated = safe
        stated = stated or (safe if budget.is_stated else None)
        wanted = stated or _LONGEST_REPLY
        sent = await self._most_input(request, priced, window)
        usd_of = cache(partial(_usd, priced))

        def reserved(edit: Edit) -> Requested | None:
            budget.follow(edit.run, uncommitted=len(edit.entries))
            tokens = max(sent, budget.least_input)

            def cost(cap: int) -> Amount:
                return amount(tokens + cap, usd_of(tokens, cap))

            pending = [it.event for it in edit.entries if isinstance(it.event, Requested)]
            if (cap := budget.cap(cost, wanted, pending)) is None:
                return None
            self.needed = cost(wanted) if cap < (stated or safe) else None
            cap = cap if stated or cap == wanted else min(cap, safe)
            usd = cost(cap).get("max_cost")
            note = Requested(**self._job.key, input_tokens=tokens, output_tokens=cap, usd=usd)
            edit.do(note)
            return note

        self.last = note = await self._in_turn(reserved)
        is_own = not stated and note.output_tokens == wanted
        return request if is_own else replace(request, max_output_tokens=note.output_tokens)

    async def _in_turn(self, reserved: Callable[[Edit], Requested | None]) -> Requested:
        """Requests of one run can share a commit, but none passes one that waits for room."""
        budget, write = self._budget, partial(self._job.ledger.write, reserved)
        if not budget.is_shared:
            async with budget.turn:
                pass
            if note := await write():
                return note
        async with budget.turn:
            while not (note := await write()):
                await asyncio.sleep(_POLL_SECONDS)
                if self._job.is_draining():
                    raise RealmError(INTERRUPTION)
        return note

    async def quote(
        self, request: ModelRequest, priced: ModelReplied, window: int | None, least: int
    ) -> Quote:
        """For a batch. Raises RealmError if the request can never fit."""
        sent = max(await self._most_input(request, priced, window), self._budget.least_input)
        most = request.max_output_tokens or usual_cap(priced, window)
        low, high = (amount(sent + cap, _usd(priced, sent, cap)) for cap in (0, most))
        per_token = {name: (high[name] - low[name]) / most for name in low}
        step = unnumbered(self._job.work.step)
        quote = Quote(
            step,
            self._job.work.step,
            sent,
            low,
            per_token,
            most,
            request.max_output_tokens or least,
        )
        await self._job.ledger.read(lambda run: self._budget.require_room(run, quote))
        return quote

    async def _most_input(
        self, request: ModelRequest, priced: ModelReplied, window: int | None
    ) -> int:
        sent = await maybe_in_thread(partial(self._input_tokens, request, priced), request)
        return min(sent, window or sent)

    def _input_tokens(self, request: ModelRequest, priced: ModelReplied) -> int:
        """No token is shorter than a byte. What the server has counted needs no such guess."""
        own = _OF_ANTHROPIC if speaks_messages(priced.provider) else _OF_OTHERS
        fixed = own + _fixed_bytes(request)
        whole = fixed + sum(map(_most_tokens, request.turns))
        turns, counted_by, tokens = self._counted or ((), None, 0)
        if counted_by != priced.model or request.turns[: len(turns)] != turns:
            return whole
        # Hidden thinking may go back with the turn, so the count is no less than it was.
        return tokens + own + sum(map(_most_tokens, request.turns[len(turns) :]))


def usual_cap(priced: ModelReplied, window: int | None) -> int:
    """Return the cap for a request that must have one, and whose step sets none."""
    if speaks_messages(priced.provider):
        return traits_of(priced.requested_model or priced.model).max_output_tokens
    return min(_SAFE_CAP, window // 4) if window else _SAFE_CAP


def _usd(priced: ModelReplied, sent: int, cap: int) -> float | None:
    """Writing to the cache can cost more than plain input."""
    plain = {"input_tokens": sent, "output_tokens": cap, "cache_write_tokens": 0}
    usages = (plain, plain | {"cache_write_tokens": sent})
    prices = [price_of(replace(priced, usage=usage), clock.now()) for usage in usages]
    return None if prices[0] is None else max(price or 0 for price in prices)


def _most_tokens(turn: Turn) -> int:
    if isinstance(turn, ModelTurn):
        calls = [(call.id, call.name, call.arguments) for call in turn.tool_calls]
        return _OF_A_MESSAGE + _bytes(turn.native or [turn.text, calls])
    parts = (
        [(each.text, each.images) for each in turn.results]
        if isinstance(turn, ToolTurn)
        else [(turn.text, turn.media)]
    )
    return sum(_OF_A_MESSAGE + _bytes(text) + sum(map(_of_media, media)) for text, media in parts)


def _of_media(media: Media) -> int:
    if media.media_type != PDF:
        return _OF_A_PAGE
    content = base64.b64decode(media.data)
    pages = len(re.findall(rb"/Type\s*/Page\b", content))  # A compressed index hides them.
    return _OF_A_PAGE * (pages or 1 + len(content) // _LEAST_PAGE_BYTES)


def _bytes(value: object) -> int:
    return len(compact(value).encode(errors="replace"))


def bytes_of(request: ModelRequest) -> int:
    """Return about how large it is on the wire."""
    attached = (each for turn in request.turns for each in getattr(turn, "media", ()))
    results = (each for turn in request.turns for each in getattr(turn, "results", ()))
    media = sum(len(each.data) for each in (*attached, *(i for r in results for i in r.images)))
    return media + _fixed_bytes(request) + sum(map(_most_tokens, request.turns))


def _fixed_bytes(request: ModelRequest) -> int:
    tools = [(each.name, each.description, each.input_schema) for each in request.tools]
    return _bytes([request.system, tools, request.answer_schema])
