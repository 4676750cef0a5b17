"""Reads a model's answer: a call of the answer tool, or a reply that is one object and no more.

Prose beside an object may refuse the task or call the object an example, in any language. So it
is never interpreted, and the model is asked again. Only a plain-text step takes prose.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from realm_grammar.limits import MAX_DEPTH
from realm_grammar.values import Json, JsonObject, compact, well_formed
from realm_runtime.models.conversation import ANSWER_TOOL, DECLINE_TOOL, ModelTurn
from realm_runtime.workers.agent.thinking import is_thinking, without_thinking

_EXCERPT_CHARS = 30
_OPENING_FENCE = re.compile(r"(?P<marks>`{3,}+|~{3,}+)[ \t]*+(?:json)?\s*+", re.IGNORECASE)
_TAGGED_CALL = re.compile(r"<(?:tool_call>|function[=_]|\|python_tag\|>)|\[TOOL_CALLS\]")
# Providers' formats for a tool call have these keys.
_WRAPPER_KEYS = {"function", "function_call", "tool_call", "tool_calls"}
_NAME_KEYS = {"name", "tool", "tool_name", "function", "action", "recipient_name"}
_INPUT_KEYS = {"arguments", "parameters", "args", "params", "input", "tool_input", "action_input"}


@dataclass(frozen=True, slots=True)
class NoAnswer:
    why: str
    """The model is told this."""
    near: str = ""
    """The piece of the reply that is at fault."""

    @property
    def quote(self) -> str:
        """This may follow `why` unless the reply holds a secret, as half of one is not redacted."""
        return self.near and f" The fault is near {well_formed(self.near)!r}."


NOT_AN_OBJECT = NoAnswer("Your reply was not taken: it must be one JSON object and nothing else.")
_EMPTY = NoAnswer("Your reply was not taken: it held no answer.")
_SEVERAL = NoAnswer("Your reply was not taken: it held several different answers.")
_CALL = NoAnswer(
    "Your reply was a tool call written as text, so no tool was called. "
    "Make a real call if you have the tool."
)


def answer_in(
    turn: ModelTurn, tools: Collection[str] = (), takes_text: bool = False, needs_text: bool = False
) -> Json | NoAnswer:
    """`tools` are the names of the offered tools, by which a call written as text is known."""
    if submitted := [call.arguments for call in turn.tool_calls if call.name == ANSWER_TOOL]:
        if any(other != submitted[0] for other in submitted):
            return _SEVERAL
        return NOT_AN_OBJECT if submitted[0] is None else submitted[0]
    answer = _only_object(_without_fence(text := without_thinking(turn.text)))
    if isinstance(answer, NoAnswer) and takes_text:
        if not text or is_thinking(text):
            return _EMPTY
        is_call = _TAGGED_CALL.match(text) or f'"{DECLINE_TOOL}"' in text
        return _CALL if is_call else {"text": text}
    if isinstance(answer, NoAnswer):
        return answer
    if DECLINE_TOOL in answer or _is_call(answer, {*tools, ANSWER_TOOL, DECLINE_TOOL}):
        return _CALL
    # The text that was asked for may itself be JSON.
    return {"text": text} | answer if needs_text else answer


def decline_in(turn: ModelTurn) -> str | None:
    """Return the reason, if the turn calls DECLINE_TOOL or is the object that stands for that."""
    for call in turn.tool_calls:
        if call.name == DECLINE_TOOL:
            return reason_in(call.arguments)
    if turn.tool_calls or DECLINE_TOOL not in turn.text:
        return None
    said = _only_object(_without_fence(without_thinking(turn.text)))
    reason = said.get(DECLINE_TOOL) if isinstance(said, dict) and len(said) == 1 else None
    return reason_in(reason) if isinstance(reason, str) else None


def reason_in(arguments: Json) -> str:
    """Of a call of DECLINE_TOOL. A model that gives it in another shape has still declined."""
    reason = arguments.get("reason", arguments) if isinstance(arguments, dict) else arguments
    return (reason if isinstance(reason, str) else compact(reason)) if reason else "(none given)"


def _without_fence(text: str) -> str:
    opening = _OPENING_FENCE.match(text)
    return text[opening.end() :].removesuffix(opening["marks"]).rstrip() if opening else text


def _only_object(text: str) -> JsonObject | NoAnswer:
    if not text.startswith("{"):
        return NOT_AN_OBJECT
    try:
        value, end = _DECODER.raw_decode(text)
    except json.JSONDecodeError as error:
        what = error.msg.removesuffix(" at").removesuffix(" starting")
        why = f"Your JSON is broken at line {error.lineno}, column {error.colno}: {what}."
        return NoAnswer(why, _around(text, error.pos))
    except ValueError as error:
        return NoAnswer(f"Your JSON cannot be used: {error.args[0]}.", *error.args[1:])
    except RecursionError:
        return NoAnswer(f"Your JSON is nested more than {MAX_DEPTH} levels deep.")
    return value if end == len(text) else NoAnswer(NOT_AN_OBJECT.why, _around(text, end))


def _around(text: str, at: int) -> str:
    return text[max(at - _EXCERPT_CHARS, 0) : at + _EXCERPT_CHARS]


def _is_call(value: Json, tools: Collection[str]) -> bool:
    """An object with only a tool's name and its arguments, as it is or in a provider's wrapper."""
    if not isinstance(value, dict):
        return False
    keys = value.keys() - {"type", "id"}
    if len(keys) == 1 and keys <= _WRAPPER_KEYS:
        inner = value[keys.pop()]
        return any(_is_call(c, tools) for c in (inner if isinstance(inner, list) else [inner]))
    if len(keys) != 2 or not (keys & _INPUT_KEYS and keys & _NAME_KEYS):
        return False
    name = str(value[(keys & _NAME_KEYS).pop()]).removeprefix("functions.").replace(":", "__")
    return any(tool == name or tool.endswith(f"__{name}") for tool in tools)


def _without_repeats(pairs: list[tuple[str, Json]]) -> JsonObject:
    if len(value := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError("an object has a key more than once", key[:_EXCERPT_CHARS])
    return value


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError("a number is not finite", text[:_EXCERPT_CHARS])
    return number


_DECODER = json.JSONDecoder(
    object_pairs_hook=_without_repeats, parse_float=_finite, parse_constant=_finite
)
