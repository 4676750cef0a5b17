"""No text that is sent as written looks like a template that reads the run's data."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from realm_compiler.declarations.parts import DeclaredStep, Part
from realm_compiler.declarations.workflow import Workflow
from realm_compiler.program.verbatim import CLOSING, OPENING, is_plain, is_verbatim
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath, RenameKey
from realm_grammar.values import Json, texts_in

IF_MEANT = f"If the braces are meant, begin the text with {OPENING} and end it with {CLOSING}."

_BRACES = re.compile(r"\{\{[^{}\n]{1,200}\}\}|\{%[^{}\n]{1,200}%\}")
_OUR_PATH = re.compile(
    r"(?<![\w.])(params(?=\.)|run\.params|context\.resources|workflow\.context)\b"
)
_ROOT = re.compile(r"\{\{-?\s*([\w-]+)(\.?)")
_IN_A_PROMPT = "Put it in the step's 'prompt', which is a template."
_AS_A_TEMPLATE = "Write it under '$template', not '$literal'."
_IN_THE_MESSAGE = "Put it in 'message', which is a template."
_OF_A_STEP = {
    "description": _IN_A_PROMPT,
    "instructions": _IN_A_PROMPT,
    "input_schema": _IN_A_PROMPT,
    "output_schema": _IN_A_PROMPT,
    "abort_message": "Write fixed text. The record shows the values that the guard compared.",
    "config": "Pass the value in 'input_map'.",
    "operation": "Pass the value in 'input_map'.",
    "validation_exhaustion": "Write a fixed value.",
    "gate": _IN_THE_MESSAGE,
    "confirm": _IN_THE_MESSAGE,
    "input_map": _AS_A_TEMPLATE,
    "attachments": _AS_A_TEMPLATE,
    "output_map": _AS_A_TEMPLATE,
    "tools": _AS_A_TEMPLATE,
}
_OF_A_SERVER = ("url", "headers")


def check_plain_texts(workflow: Workflow) -> Iterator[Diagnostic]:
    for fault in _faults(workflow):
        if workflow.origin == "agent":
            # An assistant's plan has no templates, and the assistant is shown the data itself.
            yield replace(fault, severity="warn", hint="Say in words which data is meant.")
        else:
            yield fault


def _faults(workflow: Workflow) -> Iterator[Diagnostic]:
    for key in ("name", "description", "protocol", "params_schema"):
        yield from _check(workflow, key, _IN_A_PROMPT)
    yield from _check(workflow, "outputs", _AS_A_TEMPLATE)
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
    for keys, text in texts_in(_as_json(getattr(part.fields, key)), (key,)):
        if "{" not in text or not is_plain(keys) or is_verbatim(text):
            continue
        if found := next((m for m in _BRACES.finditer(text) if _reads(m[0], part, steps)), None):
            yield _sent_as_written(part, keys, found, f"{hint} {IF_MEANT}")


def _as_json(value: Json) -> Json:
    if isinstance(value, list):
        return list(map(_as_json, value))
    return dict(value) if isinstance(value, BaseModel) else value


def _sent_as_written(
    part: Part[Any], keys: KeyPath, braces: re.Match[str], hint: str
) -> Diagnostic:
    what = "$literal" if "$literal" in keys else keys[keys[0] in ("gate", "confirm")]
    message = f"'{what}' is not a template, so {braces[0]} would stay as it is written"
    if keys[0] == "output_map" and isinstance(part, DeclaredStep):
        keys = (part.output_key, *keys[1:])
    fault = part.fault(Code.NOT_A_TEMPLATE, part.place(*keys, offsets=braces.span()), message, hint)
    if keys[-1] == "$literal":
        return fault.fixed_by(RenameKey(part.place(*keys), "$template"))
    return fault


def _check_file(part: Part[Any], keys: KeyPath, what: str, text: str) -> Iterator[Diagnostic]:
    found = next((m for m in _BRACES.finditer(text) if _OUR_PATH.search(m[0])), None)
    if found and not is_verbatim(text):
        line = text.count("\n", 0, found.start()) + 1
        message = f"the {what} is not a template, so {found[0]} on its line {line} stays as written"
        place = part.place(*keys, on_key=True)
        yield part.fault(Code.NOT_A_TEMPLATE, place, message, f"{_IN_A_PROMPT} {IF_MEANT}")


def _reads(braces: str, part: Part[Any], steps: Collection[str]) -> bool:
    if _OUR_PATH.search(braces):
        return True
    if not (isinstance(part, DeclaredStep) and (root := _ROOT.match(braces))):
        return False
    if root[1] in ("item", "index", part.fields.item_name):
        return part.fields.for_each is not None or bool(part.group)
    return bool(root[2]) and (root[1] in steps or (root[1] == "previous" and bool(part.group)))
