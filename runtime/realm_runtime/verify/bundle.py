"""A bundle: one run's plan and log in one self-contained value, and its verification."""

import json
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass

from realm_compiler.program.plan import Plan, digest_of
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import Json, JsonObject, compact
from realm_runtime.codes import Code
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.consequences import consequence
from realm_runtime.interpreter.state import RunState
from realm_runtime.store import chain
from realm_runtime.store.logs import Summary
from realm_runtime.validation import judge_recorded_params
from realm_runtime.verify import earlier
from realm_runtime.verify.history import describe, mistyped_field, why_impossible

_SHAPE = {"format_version": int, "plan": dict, "events": list, "head": dict}
_OTHER_KEYS = {"run_id", "workflow_id", "run_phase", "plan_digest", "signature"}
_MALFORMED = (
    *(ValueError, LookupError, TypeError, AttributeError),
    *(AssertionError, RecursionError, OverflowError),
)


@dataclass(frozen=True, slots=True)
class Verified:
    run_id: str
    run_phase: str
    events: int
    head_hash: str
    not_judged: tuple[int, ...] = ()
    """The events that earlier rules decided, and that today's would decide in another way."""


def bundle_of(summary: Summary, plan_text: str, texts: Iterable[str]) -> JsonObject:
    return {
        "format_version": ev.FORMAT_VERSION,
        "run_id": summary.run_id,
        "workflow_id": summary.workflow_id,
        "run_phase": summary.phase,
        "plan_digest": summary.plan_digest,
        "plan": _parsed(plan_text),
        "events": [_parsed(text) for text in texts],
        "head": {"seq": summary.head_seq, "hash": summary.head_hash},
    }


def verify(bundle: Json) -> Verified:
    """Raises RealmError, naming the first thing that is wrong."""
    for key, kind in _SHAPE.items():
        if not (isinstance(bundle, dict) and isinstance(bundle.get(key), kind)):
            raise _broken(f"It is not a whole run record: '{key}' is missing or mistyped.")
    if bundle["format_version"] != ev.FORMAT_VERSION:
        raise _broken(
            f"Its format is {bundle['format_version']}, which needs another Realm version."
        )
    if added := sorted(bundle.keys() - _SHAPE.keys() - _OTHER_KEYS):
        raise _broken(f"It has the key {added[0][:200]!r}, which no hash or signature covers.")
    plan = _plan_of(bundle)
    entries, head_hash = _chain_of(bundle["events"], bundle["head"])
    run, not_judged = _replayed(plan, entries)
    told = {"run_id": run.run_id, "workflow_id": plan.id, "run_phase": run.phase}
    for key, value in told.items():
        if bundle.get(key) != value:
            raise _broken(
                f"Its {key} is given as {bundle.get(key)!r}, but its events say {value!r}."
            )
    return Verified(run.run_id, run.phase, len(entries), head_hash, tuple(not_judged))


def _parsed(text: str) -> Json:
    """Text that would not be written back the same stays text, and so fails verification."""
    try:
        value = json.loads(text)
        return value if compact(value) == text else text
    except (ValueError, TypeError, RecursionError):
        return str(text)


def _plan_of(bundle: JsonObject) -> Plan:
    try:
        if digest_of(bundle["plan"]) == bundle.get("plan_digest"):
            return Plan.from_json(bundle["plan"])
    except _MALFORMED:
        pass
    raise _broken("The plan was changed: it does not match its digest.")


def _chain_of(events: list[Json], head: JsonObject) -> tuple[list[ev.Entry], str]:
    entries, last_hash = [], chain.GENESIS
    for seq, event in enumerate(events):
        is_in_place = isinstance(event, dict) and event.get("seq") == seq
        if seq and is_in_place and event.get("prev") != last_hash:
            why = f"was changed: it does not have the hash that event {seq} names"
            raise _bad_event(seq - 1, why)
        try:
            entries.append(chain.at_its_place(copy(event), seq, last_hash))
            last_hash = chain.hash_of(compact(event))
        except _MALFORMED as error:
            raise _bad_event(seq, f"is missing or damaged: {error}") from None
    if not entries or head.get("seq") != len(entries) - 1:
        why = f"is missing, or the head was changed: the log should end at event {head.get('seq')}"
        raise _bad_event(len(entries), why)
    if head.get("hash") != last_hash:
        raise _bad_event(
            len(entries) - 1, "was changed: it does not have the hash that the head names"
        )
    return entries, last_hash


def _replayed(plan: Plan, entries: list[ev.Entry]) -> tuple[RunState, list[int]]:
    first, *rest = entries
    start, seq, not_judged = first.event, 0, []
    try:
        ours = plan.digest, plan.id
        if not isinstance(start, ev.RunStarted) or (start.plan_digest, start.workflow_id) != ours:
            raise _bad_event(0, "is not the start of a run of this plan")
        if name := mistyped_field(start):
            raise _bad_event(0, f"is impossible: its '{name}' is not of the right type")
        is_known = 1 <= start.semantics_version <= ev.SEMANTICS_VERSION
        if start.format_version != ev.FORMAT_VERSION or not is_known:
            raise _bad_event(0, "was decided by the rules of another Realm version")
        if judge_recorded_params(plan, start.params):
            if not earlier.had_other_schemas(start):
                raise _bad_event(0, "is impossible: its params do not fit the plan")
            not_judged.append(0)
        run = RunState(plan, first)
        for entry in rest:
            seq = entry.seq
            if why := why_impossible(run, entry):
                if not earlier.is_excused(run, entry):
                    raise _bad_event(seq, f"({describe(entry.event)}) is impossible: {why}")
                not_judged.append(seq)
            run.apply(entry)
        owed = consequence(run, run.last.at)
        if owed and not (earlier.is_earlier(run) and run.has_setbacks):
            raise _bad_event(seq + 1, f"is missing: the plan calls for {describe(owed)} there")
    except _MALFORMED as error:
        raise _bad_event(seq, f"is malformed ({type(error).__name__})") from None
    return run, not_judged


def _bad_event(seq: int, why: str) -> RealmError:
    return _broken(f"Event {seq} {why}.", {"event": seq})


def _broken(message: str, details: JsonObject | None = None) -> RealmError:
    hint = "Do not rely on this record. Get it again from its source or from a backup."
    return RealmError(Diagnostic(Code.RECORD_INVALID, message, hint, details=details or {}))
