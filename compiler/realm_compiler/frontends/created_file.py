"""An assistant's plan as the document of a workflow file."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from realm_compiler.program.plan import Plan, Step
from realm_grammar.values import JsonObject, thaw

_KEPT_AS_THEY_ARE = (
    *("description", "execution", "prompt", "input_schema", "structured_output"),
    *("llm_timeout_seconds", "max_items"),
)
_STEP_IN_PATH = re.compile(r"(?<=context\.resources\.)[^.\[\]]+")


def names_in_file(plan: Plan) -> dict[str, str]:
    """By each step's id, in which an assistant may use characters that a file may not."""
    names: dict[str, str] = {}
    for step in plan.step_list:
        name = re.sub(r"[^\w-]", "_", step.name)
        while name != step.name and (name in plan.steps or name in names.values()):
            name += "_"
        names[step.name] = name
    return names


def id_in_file(plan: Plan) -> str:
    """Without the hash, so that sending the plan again does not replace the registered file."""
    return plan.id.rpartition("-")[0]


def workflow_document(plan: Plan, way_to_project: str) -> JsonObject:
    """Checks run in their project, which is at this path from the file."""
    names = names_in_file(plan)
    document = {
        "id": id_in_file(plan),
        "name": plan.name,
        "version": 1,
        "description": plan.description,
        "protocol": plan.quick_start and {"quick_start": plan.quick_start},
        **plan.annotations,
        "steps": {names[s.name]: _step(s, names, way_to_project) for s in plan.step_list},
    }
    return {key: value for key, value in document.items() if value}


def _step(step: Step, names: Mapping[str, str], way_to_project: str) -> JsonObject:
    planned = thaw(step.to_json())
    fields = {key: planned[key] for key in _KEPT_AS_THEY_ARE if key in planned}
    if step.depends_on:
        fields["depends_on"] = [names[name] for name in step.depends_on]
    if step.for_each:
        fields["for_each"] = _STEP_IN_PATH.sub(lambda it: names.get(it[0], it[0]), step.for_each)
    if step.check:
        cwd = os.path.normpath(Path(way_to_project, step.check.cwd or ""))
        fields["check"] = planned["check"] | {"cwd": cwd}
        fields["timeout_seconds"] = step.timeout_seconds
    return fields
