"""What a revised plan gave up of the plan before it."""

from collections.abc import Iterator

from realm_compiler.plan import Plan, Step
from realm_compiler.review.difference import difference
from realm_grammar.values import JsonObject, compact

_SHOWN_CHARS = 300
_OF_PROOF = ("input_schema", "check")


def changes_between(old: Plan, new: Plan) -> Iterator[JsonObject]:
    """Each names a step, `what` of it, and whether that was dropped, changed or added."""
    found = difference(old, new)
    for name in found.removed:
        step = old.steps[name]
        yield {"step": name, "what": "step", "change": "dropped", "was": _cut(step.description)}
        yield from (_change(key, step, None) for key in _OF_PROOF if getattr(step, key))
    for name, keys in found.changed.items():
        before, after = old.steps[name], new.steps[name]
        implied = ("max_items", "depends_on") if after.required_check else ("max_items",)
        yield from (_change(key, before, after) for key in keys if key not in implied)
    for name in found.added:
        now = _cut(new.steps[name].description)
        yield {"step": name, "what": "step", "change": "added", "now": now}


def _change(key: str, before: Step, after: Step | None) -> JsonObject:
    values = {"was": before.to_json().get(key), "now": after and after.to_json().get(key)}
    shown = {when: _cut(value) for when, value in values.items() if value is not None}
    change = "changed" if len(shown) == 2 else "dropped" if "was" in shown else "added"
    return {"step": before.name, "what": key, "change": change, **shown}


def _cut(value: object) -> str:
    text = value if isinstance(value, str) else compact(value)
    return text[:_SHOWN_CHARS] + "…" * (len(text) > _SHOWN_CHARS)
