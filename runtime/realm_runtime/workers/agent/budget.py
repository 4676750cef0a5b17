"""Limits on spending. A request reserves the most that it can use, so none is ever passed.

All is counted from the record, so that neither a crash nor a second driver resets anything.
"""

import asyncio
import math
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from realm_compiler.program.names import unnumbered
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.limits import USUAL_RUN_LIMITS
from realm_runtime.codes import Code
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.state import RunState
from realm_runtime.views.cost import BROKE_OFF, price_of
from realm_runtime.workers.agent.context_window import CHARS_PER_TOKEN

Amount: TypeAlias = dict[str, float]
"""By the name of the limit that it counts against."""

_LEAST_CAP = 64
_LEAST_BATCH_CAP = 512
_TELLING_REPLIES = 20
_UNREPORTED_REPLY_TOKENS = 4096


def amount(tokens: int, usd: float | None) -> Amount:
    other: Amount = {"max_unpriced_tokens": tokens} if usd is None else {"max_cost": usd}
    return {"max_tokens": tokens} | other


class Queued(Exception):
    """The request waits for a batch, or for the money that one holds."""


@dataclass(frozen=True, slots=True)
class Quote:
    """What a request for a batch can cost, before its cap is chosen."""

    step: str
    own_step: str
    """Unlike `step`, this has the numbers of its rounds and elements."""
    input_tokens: int
    of_input: Amount
    per_token: Amount
    most: int
    """It is never given a higher cap."""
    least: int
    """It is never given a lower one. With 0, the step's other replies say what is enough."""

    def cost(self, cap: int) -> Amount:
        return {name: used + cap * self.per_token[name] for name, used in self.of_input.items()}


class Budget:
    """Of one run, or of all the runs of an eval."""

    def __init__(self, limits: Mapping[str, float] | None, shared: "Budget | None" = None) -> None:
        """With None, the usual limits hold. `shared` is a further budget, which binds too."""
        self.is_stated, self.is_shared = bool(limits), shared is not None
        self.limits = dict(USUAL_RUN_LIMITS if limits is None else limits)
        self.turn: asyncio.Lock = shared.turn if shared else asyncio.Lock()
        """Requests that wait for room take it in the order in which they came."""
        self.has_refused = False
        self.least_input = 0
        """The most that a server has counted for an input that was thought to be smaller."""
        self.windows: dict[Hashable, int | None] = {}
        """They are keyed by model. No input can be larger."""
        self._budgets: tuple[Budget, ...] = (self, shared) if shared else (self,)
        self._folded: dict[str, int] = {}
        self._flying: dict[tuple[str, int | None], ev.Requested] = {}
        """They are keyed by run and claim."""
        self._batched: dict[ev.Work, tuple[int, ev.Requested]] = {}
        """Each comes with the number of its batch."""
        self._in_batches: Counter[str] = Counter()
        self._written: Counter[str] = Counter()
        self._replies: Counter[str] = Counter()
        self._longest: Counter[str] = Counter()
        self.region = "us"
        """Requests may be kept in this region, which costs more, until a reply says otherwise."""
        self._spent: Counter[str] = Counter()
        self._unknown: set[str] = set()
        self._lock = threading.Lock()

    def follow(self, run: RunState, uncommitted: int = 0) -> None:
        """The run's last entries are left out if their write may yet be rolled back."""
        for budget in self._budgets:
            with budget._lock:
                budget._fold(run, len(run.entries) - uncommitted)

    def cap(
        self, cost: Callable[[int], Amount], wanted: int, pending: Sequence[ev.Requested] = ()
    ) -> int | None:
        """The output cap that fits, or None while others are in flight or `pending` a commit.

        Raises RealmError, or Queued.
        """
        caps = [budget._cap(cost, wanted, pending) for budget in self._budgets]
        return None if None in caps else min(cap or 0 for cap in caps)

    def _cap(
        self, cost: Callable[[int], Amount], wanted: int, pending: Sequence[ev.Requested]
    ) -> int | None:
        with self._lock:
            flying, lefts = bool(self._flying or pending), self._left(pending)
        self._require_known()
        cap, most = wanted, cost(wanted)
        for name, left in lefts.items():
            if name not in most or (left > 0 and most[name] <= left):
                continue
            if flying:
                return None
            if self._batched:
                raise Queued
            least = cost(0)
            each = (most[name] - least[name]) / wanted if wanted else 0
            cap = min(cap, math.floor((left - least[name]) / each)) if each else -1
            if cap < min(wanted, _LEAST_CAP):
                raise self.exhausted(name, most[name])
        return cap

    def _left(self, pending: Sequence[ev.Requested] = ()) -> Amount:
        held = self._spent + self._in_batches
        for each in (*self._flying.values(), *pending):
            held.update(_most(each))
        return {name: limit - held[name] for name, limit in self.limits.items()}

    def _require_known(self) -> None:
        if self.is_stated and self._unknown & self.limits.keys():
            message = "The run's limit cannot be held: what an earlier request used is not known."
            self.has_refused = True
            raise RealmError(Diagnostic(Code.MODEL_UNPRICED, message, "Continue with --no-limits."))

    def require_room(self, run: RunState, quote: Quote) -> None:
        """Raise RealmError if the request will not fit even once nothing else is under way."""
        self.follow(run)
        self._require_known()
        # While a batch has results to take, what was spent is not yet known.
        if not run.batched and (short := self._shortfall(run, quote)):
            raise self.exhausted(*short)

    def _shortfall(self, run: RunState, quote: Quote) -> tuple[str, float] | None:
        """Ever smaller batches would take days to reach a limit that is too low for the step."""
        needed, fan_out = quote.cost(self._least_cap(quote)), run.fan_outs.get(quote.own_step)
        if fan_out and self._replies[quote.step] >= _TELLING_REPLIES:
            usual = self._written[quote.step] // self._replies[quote.step]
            for name, price in quote.per_token.items():
                needed[name] = max(needed[name], fan_out.unsettled * usual * price)
        left = {name: limit - self._spent[name] for name, limit in self.limits.items()}
        return next(((n, it) for n, it in needed.items() if it > left.get(n, math.inf)), None)

    def caps(self, run: RunState, quotes: Sequence[Quote]) -> list[int]:
        """Give caps to as many of the first requests as fit together, sharing out what is left."""
        self.follow(run)
        left, caps, per_token = self._left(), list[int](), Counter[str]()
        for quote in quotes if quotes and not self._shortfall(run, quotes[0]) else ():
            needed = quote.cost(cap := self._least_cap(quote))
            if any(needed.get(name, -math.inf) > left[name] for name in left):
                break
            left = {name: left[name] - needed.get(name, 0) for name in left}
            per_token.update(quote.per_token if cap < quote.most else {})
            caps.append(cap)
        spare = min(
            (left[name] // per_token[name] for name in left if per_token[name]), default=math.inf
        )
        return [int(min(quote.most, cap + spare)) for quote, cap in zip(quotes, caps, strict=False)]

    def _least_cap(self, quote: Quote) -> int:
        """A reply that is cut off is paid for twice, so there is more room than others needed."""
        usual = self._written[quote.step] // (self._replies[quote.step] or 1)
        is_known = self._replies[quote.step] >= _TELLING_REPLIES
        enough = min(2 * usual, self._longest[quote.step] * 5 // 4) if is_known else 2 * usual
        return min(quote.most, max(quote.least, _LEAST_BATCH_CAP, enough))

    def tightest(self, needed: Amount) -> RealmError:
        """The refusal for a reply that a lowered cap has cut off."""
        pairs = [(b, name) for b in self._budgets for name in b.limits.keys() & needed.keys()]
        budget, name = max(
            pairs, key=lambda p: (p[0]._spent[p[1]] + needed[p[1]]) / p[0].limits[p[1]]
        )
        return budget.exhausted(name, needed[name])

    def exhausted(self, name: str, needed: float) -> RealmError:
        spent, limit, self.has_refused = self._spent[name], self.limits[name], True
        higher = 2 * max(limit, spent + needed)
        if name == "max_cost":
            said, higher_text = f"${spent:.4f} of its limit of ${limit:g}", f"{higher + 0.01:.2f}"
        else:
            said, higher_text = f"{spent:,} of its limit of {limit:,} tokens", f"{higher:.0f}"
        name = name.replace("unpriced_", "")
        flag = "--" + name.replace("_", "-")
        message = f"The run has used up to {said}, and the rest is too little for the next reply."
        hint = f"The run keeps that limit until you give another, such as a higher {flag}."
        details = {"kind": "budget", "limit": name, "higher": higher_text}
        return RealmError(Diagnostic(Code.BUDGET_EXHAUSTED, message, hint, details=details))

    def _fold(self, run: RunState, end: int) -> None:
        for entry in run.entries[self._folded.get(run.run_id, 0) : end]:
            match event := entry.event:
                case ev.Requested():
                    self._flying[run.run_id, event.fence] = event
                case ev.ModelReplied():
                    self._spent.update(self._used(event, self._answered(run, event), entry.at))
                    step, size = unnumbered(event.step), (event.usage or {}).get("output_tokens", 0)
                    self._written[step] += size
                    self._replies[step] += 1
                    self._longest[step] = max(self._longest[step], size)
                    if event.provider == "anthropic" and event.stop != BROKE_OFF:
                        self.region = (event.pricing or {}).get("region", "")
                case ev.RequestFailed():
                    self._answered(run, event)
                case ev.BatchOpened():
                    for each in event.requests:
                        self._hold(entry.seq, each)
                case ev.BatchChanged(status="unsent"):
                    for work in [w for w, it in self._batched.items() if it[0] == event.batch]:
                        self._release(work)
        self._folded[run.run_id] = max(end, self._folded.get(run.run_id, 0))
        if end < len(run.entries):
            return
        # Nobody will learn what became of a request whose driver has stopped.
        for (run_id, fence), request in list(self._flying.items()):
            if run_id == run.run_id and not run.holds(request.work, fence or 0):
                self._spent.update(_most(self._flying.pop((run_id, fence))))
        # Nor of one in a batch whose result is no longer wanted.
        wanted = {} if run.ending else run.batched
        for work in (
            self._batched.keys() - wanted.keys() if len(self._batched) > len(wanted) else ()
        ):
            self._spent.update(_most(self._release(work)))

    def _answered(self, run: RunState, note: ev.Note) -> ev.Requested | None:
        request = self._flying.pop((run.run_id, note.fence), None)
        return request or (self._release(note.work) if note.work in self._batched else None)

    def _hold(self, batch: int, each: ev.BatchedRequest) -> None:
        request = ev.Requested(
            step=each["step"],
            index=each["index"],
            input_tokens=each["input_tokens"],
            output_tokens=each["output_tokens"],
            usd=each["usd"],
        )
        if request.work in self._batched:
            self._spent.update(_most(self._release(request.work)))
        self._batched[request.work] = batch, request
        self._in_batches.update(_most(request))

    def _release(self, work: ev.Work) -> ev.Requested:
        _, request = self._batched.pop(work)
        self._in_batches.subtract(_most(request))
        return request

    def _used(self, reply: ev.ModelReplied, request: ev.Requested | None, at: int) -> Amount:
        usage = reply.usage
        if usage is None and request and self.is_stated and reply.provider != "module":
            return _most(request)
        if usage is None and reply.provider != "script":
            self._unknown |= {"max_cost", "max_tokens"}
            sent = request.input_tokens // CHARS_PER_TOKEN if request else 0
            usage = {"input_tokens": sent, "output_tokens": _UNREPORTED_REPLY_TOKENS}
        elif usage and request:
            beyond = usage["input_tokens"] > request.input_tokens
            self.least_input = max(self.least_input, usage["input_tokens"] * beyond)
            if reply.stop == BROKE_OFF:  # The model may have gone on to the end.
                usage = usage | {"output_tokens": request.output_tokens}
        usd = price_of(replace(reply, usage=usage), at)
        self._unknown |= {"max_cost"} if usd is None else set()
        return amount(usage["input_tokens"] + usage["output_tokens"] if usage else 0, usd)


def _most(request: ev.Requested) -> Amount:
    return amount(request.input_tokens + request.output_tokens, request.usd)
