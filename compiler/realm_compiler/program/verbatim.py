"""A text that is no template is marked as meant, braces and all, by a raw block around it."""

import re

from realm_compiler.program.arguments import PARAM, WRITTEN_PARAM
from realm_compiler.program.plan import Plan
from realm_grammar.diagnostics import KeyPath
from realm_grammar.documents.steps import DATA_KEYS
from realm_grammar.values import Json

OPENING, CLOSING = "{% raw %}", "{% endraw %}"
_WRAPPED = re.compile(rf"{re.escape(OPENING)}\n?(.*){re.escape(CLOSING)}\s*", re.DOTALL)
_TEMPLATES = ("prompt", "display", "command", "check", *DATA_KEYS)
_PARTS = ("step_list", "mcp_servers")
_QUESTIONS = ("gate", "confirm")
_MAPS = ("input_map", "output_map", "outputs", "attachments", "tools", "tool_rules")


def is_verbatim(text: str) -> bool:
    return bool(_WRAPPED.fullmatch(text))


def param_in(text: str) -> re.Pattern[str]:
    """What is filled into a tool server's setting. In a raw block, `params` is only a word."""
    return PARAM if is_verbatim(text) else WRITTEN_PARAM


def is_plain(keys: KeyPath) -> bool:
    """Whether the text at these keys of a step or a workflow is used as it is written."""
    if keys[0] in _MAPS:
        return "$literal" in keys
    if keys[0] in _QUESTIONS:
        return keys[1:] not in ((), ("message",))
    return keys[0] not in _TEMPLATES


def without_raw_tags(plan: Plan) -> Plan:
    fields = plan.to_json()
    return Plan.from_json(
        _unwrapped(fields)
        | {key: [_unwrapped(part) for part in fields.get(key, ())] for key in _PARTS}
    )


def _unwrapped(value: Json, keys: KeyPath = ()) -> Json:
    if keys and keys[0] in (*_PARTS, "used"):
        return value
    if isinstance(value, dict):
        return {key: _unwrapped(each, (*keys, key)) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_unwrapped(each, keys) for each in value]
    if not (isinstance(value, str) and is_plain(keys)):
        return value
    # A param is filled into these settings of a server wherever it stands.
    is_filled_in = keys[0] in ("args", "env", "cwd") and PARAM.search(value)
    wrapped = None if is_filled_in else _WRAPPED.fullmatch(value)
    return wrapped[1] if wrapped else value
