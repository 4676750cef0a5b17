"""No text that is sent as written looks like a template that reads the run's data."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from pydantic import BaseModel

from realm_compiler.declared import DeclaredStep, Part
from realm_compiler.workflow import Workflow
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath
from realm_grammar.values import Json

_BRACES = re.compile(r"\{\{[^{}\n]{1,200}\}\}|\{%[^{}\n]{1,200}%\}")
_OUR_PATH = re.compile(r"(?<![\w.])(run\.params|context\.resources|workflow\.context)\b")
_ROOT = re.compile(r"\{\{-?\s*([\w-]+)(\.?)")
_IN_A_PROMPT = "Put it in the step's 'prompt', which is a template."
_OF_A_STEP = {
    "description": _IN_A_PROMPT,
    "instructions": _IN_A_PROMPT,
    "input_schema": _IN_A_PROMPT,
    "output_schema": _IN_A_PROMPT,
    "abort_message": "Write fixed text. The record shows the values that the guard compared.",
    "config": "Pass the value in 'input_map'.",
    "operation": "Pass the value in 'input_map'.",
    "validation_exhaustion": "Write a fixed value.",
    "gate": "Of a gate's keys, only 'message' is a template.",
    "input_map": "Write it under '$template', not '$literal'.",
    "attachments": "Write it under '$template', not '$literal'.",
    "output_map": "Write it under '$template', not '$literal'.",
}
_OF_A_SERVER = ("url", "headers")


def check_plain_texts(workflow: Workflow) -> Iterator[Diagnostic]:
    for key in ("name", "description", "protocol", "params_schema"):
        yield from _check(workflow, key, _IN_A_PROMPT)
    yield from _check(workflow, "outputs", _OF_A_STEP["input_map"])
    for server in workflow.servers:
        for key in _OF_A_SERVER:
            yield from _check(server, key, "Pass the value to the tool as an argument.")
    profiles = dict(workflow.profiles)
    for step in workflow.steps.values():
        for key in sorted(step.fields.model_fields_set & _OF_A_STEP.keys()):
            yield from _check(step, key, _OF_A_STEP[key], workflow.steps)
        if (name := step.fields.agent_profile) in profiles:
            yield from _check_file(
                step, ("agent_profile",), f"profile '{name}'", profiles.pop(name)
            )
    for name, text in workflow.context.items():
        yield from _check_file(workflow, ("workflow_context", name), f"context file '{name}'", text)


def _check(
    part: Part[Any], key: str, hint: str, steps: Collection[str] = ()
) -> Iterator[Diagnostic]:
    for keys, text in _texts(getattr(part.fields, key), (key,)):
        is_mapped = (
            key in ("input_map", "output_map", "outputs", "attachments") and "$literal" not in keys
        )
        if is_mapped or keys == ("gate", "message"):
            continue
        if found := next((m for m in _BRACES.finditer(text) if _reads(m[0], part, steps)), None):
            what = "$literal" if "$literal" in keys else keys[key == "gate"]
            message = f"'{what}' is not a template, so {found[0]} stays as it is written"
            place = part.place(*keys, offsets=found.span())
            yield part.fault(Code.NOT_A_TEMPLATE, place, message, hint, severity="warn")


def _check_file(part: Part[Any], keys: KeyPath, what: str, text: str) -> Iterator[Diagnostic]:
    if found := next((m for m in _BRACES.finditer(text) if _OUR_PATH.search(m[0])), None):
        line = text.count("\n", 0, found.start()) + 1
        message = f"the {what} is not a template, so {found[0]} on its line {line} stays as written"
        yield part.warning(Code.NOT_A_TEMPLATE, keys, message, _IN_A_PROMPT)


def _reads(braces: str, part: Part[Any], steps: Collection[str]) -> bool:
    if _OUR_PATH.search(braces):
        return True
    if not (isinstance(part, DeclaredStep) and (root := _ROOT.match(braces))):
        return False
    if root[1] in ("item", "index"):
        return part.fields.for_each is not None or bool(part.group)
    return bool(root[2]) and (root[1] in steps or (root[1] == "previous" and bool(part.group)))


def _texts(value: Json, keys: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    """Those that have a brace, at any depth."""
    if isinstance(value, str):
        if "{" in value:
            yield keys, value
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _texts(item, (*keys, index))
    elif isinstance(value, dict | BaseModel):
        for key, item in dict(value).items():
            yield from _texts(item, (*keys, key))
