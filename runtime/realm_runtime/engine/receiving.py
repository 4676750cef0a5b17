"""An event from outside: whose it is, storing it, and reporting one that nobody took."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

from realm_compiler.files.origin import Origin
from realm_compiler.program.plan import Plan
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.spelling import nearest, suggest
from realm_grammar.values import Json, thaw, why_unstorable
from realm_runtime.codes import Code
from realm_runtime.engine.engine import Engine
from realm_runtime.engine.mailbox import address_of, lock_of
from realm_runtime.engine.notifying import scope_of
from realm_runtime.engine.remembering import owner_of
from realm_runtime.interpreter.events import Actor
from realm_runtime.interpreter.idempotency import Idempotency
from realm_runtime.interpreter.waits import event_key
from realm_runtime.redaction import Tally
from realm_runtime.store.inbox import KEPT_DAYS
from realm_runtime.store.memory import Owner
from realm_runtime.store.retry import with_retries
from realm_runtime.system import clock
from realm_runtime.validation import judge_event


class Addressee(NamedTuple):
    plan: Plan
    origin: Origin
    run_id: str | None = None
    """No other run of the workflow is to take the event."""


@dataclass(frozen=True, slots=True)
class SentEvent:
    status: Literal["taken", "kept", "late", "deduplicated"]
    """A late event is kept too, but the run that waited for it has stopped waiting."""
    run_id: str | None = None
    """This run took it, or had waited for it."""


def receive(
    engine: Engine,
    to: Addressee,
    name: str,
    key: Json,
    data: Json,
    actor: Actor,
    once: Idempotency | None = None,
    hidden: Sequence[str] = (),
) -> SentEvent:
    """Store the event, and then hand it to a run that waits. Raises RealmError if it is refused.

    `hidden` names the variables whose values the caller took out of the data.
    """
    plan, project, key = (
        to.plan,
        engine.projects.of(replace(to.origin, is_bound=True)),
        event_key(key),
    )
    if why := why_unstorable(data):
        message = f"The event's data cannot be used: {why}."
        raise RealmError(Diagnostic(Code.VALIDATION_VALUE_INVALID, message, "Send less, as JSON."))
    tally = Tally(project.redactor.beside(lambda: [key, plan.to_json()]))
    data = tally.hide(thaw(data))
    verdicts = [judge_event(step, data) for step in plan.awaited_events[name]]
    fields = {"workflow": plan.id, "event": name, "key": tally.hide(key), "data": data}
    fields |= {"actor": actor, "hidden": [*hidden, *tally.names], "run_id": to.run_id}
    fields["origin"] = replace(to.origin, code=()).to_json()
    scope = scope_of(to.origin)
    delivery = address_of(plan.id, f"delivery of {name} to {scope}", once.key) if once else None
    since = clock.now() - once.ttl_minutes * 60_000 if once and once.ttl_minutes else 0
    with engine.writing(lock_of(plan.id)):
        if delivery and engine.inbox.has_delivery(delivery, since):
            return SentEvent("deduplicated")
        if len(refusals := [it for it in verdicts if isinstance(it, Diagnostic)]) == len(verdicts):
            raise RealmError(refusals[0])
        waiting, too_late = _waiters(engine, to, name, key)
        address, is_late = address_of(plan.id, name, key), bool(too_late and not waiting)
        event_id = engine.inbox.add(scope, address, delivery, fields, is_late=is_late)

    def hand_over(run_id: str) -> bool:
        """Say whether the run waits on."""
        with engine.edit(run_id) as edit:
            edit.catch_up_with_time()
        return (name, key) in edit.run.awaited.values()

    # The event is safe now. If this fails, the run takes it when it is next driven.
    with suppress(RealmError):
        for run_id in waiting:
            too_late += [] if with_retries(partial(hand_over, run_id)) else [run_id]
            if taker := engine.inbox.taker(event_id):
                return SentEvent("taken", taker)
    is_late = bool(too_late) and set(waiting).issubset(too_late)
    return SentEvent("late", too_late[-1]) if is_late else SentEvent("kept")


def _waiters(engine: Engine, to: Addressee, name: str, key: str) -> tuple[list[str], list[str]]:
    """Give the runs that wait for the event, oldest first, and those that have stopped waiting."""
    found: tuple[list[str], list[str]] = [], []
    for run_id, has_stopped in engine.inbox.waiters(address_of(to.plan.id, name, key)).items():
        start = engine.start_of(run_id) if to.run_id in (None, run_id) else None
        if start and Origin.from_json(start.origin).is_like(to.origin):
            found[has_stopped].append(run_id)
    return found


def addressees(
    engine: Engine, name: str, workflow_id: str | None, files: Iterable[Addressee]
) -> list[Addressee]:
    """List the workflows that have the event: those of this project and environment, if any."""
    here, names = engine.projects.of(engine.projects.here()).origin, set[str]()

    def with_event(found: Iterable[Addressee]) -> Iterator[Addressee]:
        for each in found:
            is_there = not here.env_files or here.has_environment_of(each.origin)
            if is_there and workflow_id in (None, each.plan.id):
                names.update(each.plan.awaited_events)
                yield from [each] if name in each.plan.awaited_events else []

    stored = list(with_event(_stored(engine)))
    found = [each for each in stored if each.origin.is_of(here)] or [*with_event(files)] or stored
    if not found:
        raise _unknown(name, names)
    return [each for each in found if each.origin.has_environment_of(here)] or found


def one_of(engine: Engine, meant: Sequence[Addressee], name: str, key: Json) -> Addressee:
    """Among several workflows, the one with a run that waits for the key is meant."""
    if name not in meant[0].plan.awaited_events:
        raise _unknown(name, meant[0].plan.awaited_events)
    owners: dict[Owner, Addressee] = {}
    for each in meant:
        known = (it.origin for it in owners.values() if it.plan.id == each.plan.id)
        if not any(map(each.origin.is_like, known)):
            owners[owner_of(each.plan.id, each.origin)] = each
    waiting = [o for o, to in owners.items() if _waiters(engine, to, name, event_key(key))[0]]
    if len(left := waiting or list(owners)) == 1:
        return owners[left[0]]
    listed = " and ".join(" in ".join(filter(None, each)) for each in left[:5])
    message = f"Several workflows have the event '{name}': {listed}."
    hint = "Name one with --workflow, from its project's folder and with its --env-file."
    raise RealmError(Diagnostic(Code.EVENT_UNKNOWN, message, hint))


def _unknown(name: str, known: Collection[str]) -> RealmError:
    message, guess = f"No workflow waits for an event '{name[:200]}'.", nearest(name[:200], known)
    hint = f"The known events: {', '.join(sorted(known)) or 'none'}."
    return RealmError(Diagnostic(Code.EVENT_UNKNOWN, message, suggest(guess, hint)))


def _stored(engine: Engine) -> Iterator[Addressee]:
    """Yield the workflows of open runs, newest first, and then the registered ones."""
    yield from (Addressee(plan, origin) for plan, origin in engine.awaiting_events())
    for each in engine.registry.everything()[0]:
        yield Addressee(each.plan, engine.projects.of(each.origin).origin)


def report_untaken(engine: Engine, origin: Origin, scope: str) -> Iterator[str]:
    """Yield the words about each event that came too late or has expired, once."""
    for event in engine.inbox.to_report(scope):
        text = "Nobody took the event '{event}' with the key '{key}' for '{workflow}'. "
        text = text.format_map(event.fields) + (
            f"It was kept for {KEPT_DAYS} days, and is now dropped."
            if event.expires_at <= clock.now()
            else "Its run had stopped waiting. To see the event: realm event list"
        )
        project = engine.projects.of(origin)
        with engine.writing(lock_of(event.fields["workflow"])):
            if (is_new := engine.inbox.reported(event)) and project.may_notify:
                fields = {"title": "an event was not taken", "text": text}
                engine.notifying.add(scope, ["stopped"], [event.event_id, text], fields)
        yield from [text] if is_new else []
