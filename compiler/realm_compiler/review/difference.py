"""This module finds how one plan differs from another."""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass

from realm_compiler.program.names import WITH, join_of, member_of, own_name, scopes_of, unnumbered
from realm_compiler.program.plan import Plan, Step
from realm_compiler.review.widening import widenings
from realm_grammar.values import JsonObject, compact

_AS_WRITTEN = {"service_list": "services", "context": "workflow_context"}


@dataclass(frozen=True, slots=True)
class Difference:
    """Steps are in the order of their plan."""

    added: list[str]
    removed: list[str]
    changed: dict[str, list[str]]
    """These are the keys that differ, for each step whose own content does."""
    affected: dict[str, list[str]]
    """A step that is the same in itself is listed with the dependencies that bring a change."""
    workflow: list[str]
    """These are the top-level keys that differ, and `step_order` if steps have moved."""
    widened: dict[str, list[str]]
    """Each step is listed with the changes that let a run do more."""


@dataclass(frozen=True, slots=True)
class _Written:
    """This is a step as its author wrote it: once, however many rounds it is unrolled to."""

    content: JsonObject
    depends_on: list[str]
    digest: str


def difference(old: Plan, new: Plan) -> Difference:
    before, after = _written(old), _written(new)
    touched = {
        name: step
        for name, step in after.items()
        if name in before and before[name].digest != step.digest
    }
    own_changes = {
        name: _differing_keys(before[name].content, step.content) for name, step in touched.items()
    }
    contents = [{name: step.content for name, step in each.items()} for each in (before, after)]
    widened = {
        name: list(widenings(*(each.get(name) for each in contents))) for name in after | before
    }
    for name in touched:
        rules = compact(after[name].content.get("tool_rules", ()))
        words = set(re.findall(r"[\w-]+", rules))
        widened[name] += (
            f"its rules read '{other}', which changed"
            for other in (touched if words else ())
            if other != name and own_changes[other] and own_name(other) in words
        )
    return Difference(
        added=[name for name in after if name not in before],
        removed=[name for name in before if name not in after],
        changed={name: keys for name, keys in own_changes.items() if keys},
        affected={
            name: [other for other in step.depends_on if other in touched]
            for name, step in touched.items()
            if not own_changes[name]
        },
        workflow=_differing_keys(_top_level(old, before, after), _top_level(new, after, before)),
        widened={name: changes for name, changes in widened.items() if changes},
    )


def _written(plan: Plan) -> dict[str, _Written]:
    written = {}
    for name, step in plan.steps.items():
        scopes = scopes_of(name) if plan.has_groups else ()
        if step.is_scaffolding or any(scope.round not in (None, 1) for scope in scopes):
            continue
        shown = unnumbered if plan.has_groups else str
        if step.is_join:
            written[shown(name)] = _group(plan, step)
        else:
            after = [shown(other).removesuffix(f".{WITH}") for other in step.depends_on]
            content = plan.content_of(step) | {"name": shown(name), "depends_on": sorted(after)}
            written[shown(name)] = _Written(content, after, plan.step_digests[name])
    return written


def _group(plan: Plan, end: Step) -> _Written:
    entry = plan.steps[join_of(end.name, 0)]
    members = [unnumbered(name) for name in end.depends_on[1:] if own_name(name) != WITH]
    content = plan.content_of(end) | plan.content_of(entry) | {"steps": sorted(members)}
    if end.round:
        content["repeat"] = {"max": end.round.number, "until": content.pop("until", [])}
    if end.uses:
        content["with"] = plan.content_of(plan.steps[member_of(end.name, WITH)])
    after = [*map(unnumbered, entry.depends_on), *members]
    return _Written(content, after, plan.step_digests[end.name])


def _top_level(plan: Plan, steps: Iterable[str], others: Container[str]) -> JsonObject:
    fields = {_AS_WRITTEN.get(key, key): value for key, value in plan.to_json().items()}
    fields.pop("step_list")
    annotations: JsonObject = fields.pop("annotations", {})
    shared_steps = [name for name in steps if name in others]
    return {**fields, **annotations, "step_order": shared_steps}


def _differing_keys(old: JsonObject, new: JsonObject) -> list[str]:
    """Compared as a digest sees them: to Python, `true` equals 1 and key order is nothing."""
    reworded = {key for key in old.keys() & new.keys() if compact(old[key]) != compact(new[key])}
    return sorted(reworded | (old.keys() ^ new.keys()))
