"""How one plan differs from another."""

from dataclasses import dataclass

from realm_compiler.plan import Plan
from realm_grammar.values import JsonObject, compact

_AS_WRITTEN = {"service_list": "services", "context": "workflow_context"}


@dataclass(frozen=True, slots=True)
class Difference:
    """Steps are in the order of their plan."""

    added: list[str]
    removed: list[str]
    changed: dict[str, list[str]]
    """The keys that differ, for each step whose own content does."""
    affected: dict[str, list[str]]
    """For each step that is the same in itself, the dependencies through which a change comes."""
    workflow: list[str]
    """The top-level keys that differ, and `step_order` if steps have moved."""


def difference(old: Plan, new: Plan) -> Difference:
    touched = {
        name: step
        for name, step in new.steps.items()
        if name in old.steps and old.step_digests[name] != new.step_digests[name]
    }
    own_changes = {
        name: _differing_keys(old.content_of(old.steps[name]), new.content_of(step))
        for name, step in touched.items()
    }
    return Difference(
        added=[name for name in new.steps if name not in old.steps],
        removed=[name for name in old.steps if name not in new.steps],
        changed={name: keys for name, keys in own_changes.items() if keys},
        affected={
            name: [dependency for dependency in step.depends_on if dependency in touched]
            for name, step in touched.items()
            if not own_changes[name]
        },
        workflow=_differing_keys(_top_level(old, new), _top_level(new, old)),
    )


def _top_level(plan: Plan, other: Plan) -> JsonObject:
    fields = {_AS_WRITTEN.get(key, key): value for key, value in plan.to_json().items()}
    fields.pop("step_list")
    annotations: JsonObject = fields.pop("annotations", {})
    shared_steps = [name for name in plan.steps if name in other.steps]
    return {**fields, **annotations, "step_order": shared_steps}


def _differing_keys(old: JsonObject, new: JsonObject) -> list[str]:
    """Compared as a digest sees them: to Python, `true` equals 1 and key order is nothing."""
    reworded = {key for key in old.keys() & new.keys() if compact(old[key]) != compact(new[key])}
    return sorted(reworded | (old.keys() ^ new.keys()))
