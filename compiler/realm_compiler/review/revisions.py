"""What a revised plan gave up of the plan before it."""

from collections.abc import Iterator
from itertools import takewhile
from operator import eq

from realm_compiler.frontends.created_plan import metadata_of
from realm_compiler.program.plan import Plan, Step
from realm_compiler.review.difference import difference
from realm_grammar.values import Json, JsonObject, compact, thaw

_SHOWN_CHARS = 300
_CONTEXT_CHARS = 40
_OF_PROOF = ("input_schema", "check")


def changes_between(old: Plan, new: Plan) -> Iterator[JsonObject]:
    """Each says `what` of a step, or of the plan, was dropped, changed or added."""
    sent, resent = metadata_of(old), metadata_of(new)
    for key in sent | resent:
        if sent.get(key) != resent.get(key):
            yield _described(key, sent.get(key), resent.get(key))
    found = difference(old, new)
    for name in found.removed:
        step = old.steps[name]
        yield {"step": name, "what": "step", "change": "dropped", "was": _cut(step.description)}
        yield from (_change(key, step, None) for key in _OF_PROOF if getattr(step, key))
    for name, keys in found.changed.items():
        before, after = old.steps[name], new.steps[name]
        implied = ("max_items", "check_name", *(["depends_on"] if after.required_check else []))
        yield from (_change(key, before, after) for key in keys if key not in implied)
    for name in found.added:
        now = _cut(new.steps[name].description)
        yield {"step": name, "what": "step", "change": "added", "now": now}


def _change(key: str, before: Step, after: Step | None) -> JsonObject:
    was, now = before.to_json().get(key), after and after.to_json().get(key)
    return {"step": before.name} | _described(key, thaw(was), thaw(now))


def _described(what: str, was: Json, now: Json) -> JsonObject:
    if max(len(compact(was)), len(compact(now))) > _SHOWN_CHARS:
        was, now = _unlike(was, now), _unlike(now, was)
    shown = {when: _cut(it) for when, it in (("was", was), ("now", now)) if it is not None}
    change = "changed" if len(shown) == 2 else "dropped" if "was" in shown else "added"
    return {"what": what, "change": change, **shown}


def _unlike(value: Json, other: Json) -> Json:
    """Without what both have, so that a cut does not hide the change."""
    if isinstance(value, dict) and isinstance(other, dict):
        differing = (k for k in value if k not in other or compact(value[k]) != compact(other[k]))
        return {key: _unlike(value[key], other.get(key)) for key in differing}
    if isinstance(value, list) and isinstance(other, list):
        if len(value) == len(other):
            return [_unlike(a, b) for a, b in zip(value, other, strict=True) if a != b]
        theirs = set(map(compact, other))
        return [each for each in value if compact(each) not in theirs]
    if isinstance(value, str) and isinstance(other, str):
        alike = sum(1 for _ in takewhile(bool, map(eq, value, other)))
        start = max(0, alike - _CONTEXT_CHARS)
        return ("…" if start else "") + value[start:]
    return value


def _cut(value: object) -> str:
    text = value if isinstance(value, str) else compact(value)
    return text[:_SHOWN_CHARS] + ("…" if len(text) > _SHOWN_CHARS else "")
