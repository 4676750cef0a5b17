"""Finds the answer in a model's reply. In doubt there is none, since asking again is cheap."""

import json
import math
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from realm_grammar.limits import MAX_DEPTH
from realm_grammar.values import Json, JsonObject, compact, well_formed
from realm_runtime.models.conversation import ANSWER_TOOL, DECLINE_TOOL, ModelTurn
from realm_runtime.workers.agent import reply_words as words
from realm_runtime.workers.agent.reply_parts import Part, parts_of

_EXCERPT_CHARS = 30
_NEAR_CHARS = 400
_WRAPPING = re.compile(
    r"</?(?:final_?)?(?:answer|json|output|result|response|final)>|<\|\w{1,30}\|>|</s>"
    r"|\*\*|`|[\ufeff\u200b]",
    re.IGNORECASE,
)
_OPEN_BEFORE = re.compile(
    r"""(?:[\[({,]|["']\s*:|(?<!=)=>?|"{3}|'{3}|(?:\A|\s)["']|<\w[^<>@/]*>)\Z"""
)
_SENTENCE_END = re.compile(r"(?<!e\.g)[.!?]\s+|\n")
_NEXT_SENTENCE = re.compile(r"\.?\s*+\Z|\.?[ \t\r]*+\n[\s*_#(-]*+(?P<letter>\w)")
_NAME_KEYS = {"name", "tool", "tool_name", "function", "action", "recipient_name"}
_INPUT_KEYS = {"arguments", "parameters", "args", "params", "input", "tool_input", "action_input"}


@dataclass(frozen=True, slots=True)
class NoAnswer:
    why: str
    """What the model is told."""
    quote: str = ""
    """To follow `why`, unless the reply holds a secret: half of one would escape redaction."""


def _ask_again(fault: str, near: str = "") -> NoAnswer:
    why = f"{fault} Reply now with your answer as one JSON object, and nothing else."
    return NoAnswer(why, near and f" The fault is near {well_formed(near)!r}.")


_NONE = _ask_again("Your reply held no JSON object as its answer.")
_UNCLEAR = _ask_again("It is not clear that the JSON in your reply is your whole answer.")
_CALL = NoAnswer(
    "Your reply held a tool call written as text, so no tool was called. "
    "Make a real call if you have the tool, or reply with your answer as one JSON object."
)


@dataclass(frozen=True, slots=True)
class _Found:
    """Data in a reply, with the prose next to it."""

    part: Part
    value: Json | ValueError
    lead: str
    """The sentence before it."""
    starts_line: bool
    after: str

    @property
    def stands_apart(self) -> bool:
        """In a fence, or neither in mid-sentence nor inside something else."""
        if self.part.kind == "fenced":
            return True
        following = _NEXT_SENTENCE.match(self.after)
        if not following or (following["letter"] or "").islower() or _OPEN_BEFORE.search(self.lead):
            return False
        if self.starts_line or self.lead.endswith((".", "!")):
            return True
        return self.lead.endswith((":", " is")) and bool(words.HANDS_OVER.search(self.lead))


def answer_in(turn: ModelTurn, tools: Collection[str] = ()) -> Json | NoAnswer:
    """The answer tool's arguments, else the object that the text gives as its answer.

    `tools` are the names of the offered tools, by which a call written as text is known.
    """
    if submitted := [call.arguments for call in turn.tool_calls if call.name == ANSWER_TOOL]:
        return _NONE if submitted[-1] is None else submitted[-1]
    text, parts = turn.text, parts_of(turn.text)
    if any(part.kind == "call" for part in parts):
        return _CALL
    if not (found := _data_in(text, parts)):
        return _NONE
    apart = [each for each in found if each.stands_apart]
    chosen = apart[-1] if apart else found[0]
    value = chosen.value
    if not apart and chosen.after.startswith('"'):  # A stray quote made it seem to end early.
        value = _value(text[chosen.part.start :])
    if not isinstance(value, dict):
        return _fault(text, chosen.part.start, value)
    if _is_call(value, {*tools, ANSWER_TOOL, DECLINE_TOOL}) or DECLINE_TOOL in value:
        return _CALL
    closes_later = any(p.kind == "stray" and p.start > chosen.part.start for p in parts)
    is_inner = closes_later and chosen.part.kind != "fenced"
    has_rival = any(_is_rival(other, chosen, value, closes_later) for other in found)
    in_doubt = not apart or is_inner or has_rival or _is_disowned(text, parts, chosen)
    return _UNCLEAR if in_doubt else value


def reason_in(arguments: Json) -> str:
    """Of a call of DECLINE_TOOL. A model that gives it in another shape has still declined."""
    reason = arguments.get("reason", arguments) if isinstance(arguments, dict) else arguments
    return (reason if isinstance(reason, str) else compact(reason)) if reason else "(none given)"


def _data_in(text: str, parts: list[Part]) -> list[_Found]:
    pieces = [part for part in parts if part.kind != "stray"]
    found = []
    for left, part, right in zip(pieces, pieces[1:], pieces[2:], strict=False):
        if part.kind != "prose":
            before, after = (_WRAPPING.sub("", text[p.start : p.end]) for p in (left, right))
            lead = _SENTENCE_END.split(before.rstrip()[-_NEAR_CHARS:])[-1]
            starts_line = not before.rpartition("\n")[2].strip()
            found.append(
                _Found(part, _value(text[part.start : part.end]), lead, starts_line, after)
            )
    return found


def _is_disowned(text: str, parts: list[Part], chosen: _Found) -> bool:
    prose = "\n".join(text[part.start : part.end] for part in parts if part.kind == "prose")
    said, lead = words.QUOTED.sub("_", prose), words.QUOTED.sub("_", chosen.lead)
    if chosen.part.kind == "fenced":
        return bool(words.REFUSES.search(said) or words.CALLS_IT_AN_EXAMPLE.search(lead))
    is_hedged = not lead.endswith((".", "!")) and words.HEDGES.search(lead)
    return bool(is_hedged or words.DOUBTS.search(said))


def _is_rival(other: _Found, chosen: _Found, answer: JsonObject, closes_later: bool) -> bool:
    """Whether other data may be the answer instead, or may hold the chosen object."""
    if other.value == answer:
        return False
    is_broken = isinstance(other.value, ValueError)
    if other.part.start > chosen.part.start:
        alike = is_broken or (isinstance(other.value, dict) and other.value.keys() & answer.keys())
        rejected = words.REJECTS_NEXT.search(other.lead) or words.REJECTS_LAST.match(other.after)
        return bool(alike and not rejected)
    if is_broken:
        return closes_later or not chosen.lead or other.after.lstrip(" ").startswith('"')
    if chosen.part.kind == "fenced" and other.part.kind != "fenced":
        return False
    return other.stands_apart and not words.REPLACES.search(chosen.lead)


def _is_call(value: Json, tools: Collection[str]) -> bool:
    """An object with only a tool's name and its arguments, as it is or in a provider's wrapper."""
    if not isinstance(value, dict):
        return False
    keys = value.keys() - {"type", "id"}
    if len(keys) == 1 and keys <= {"function", "function_call", "tool_call", "tool_calls"}:
        inner = value[keys.pop()]
        return any(_is_call(c, tools) for c in (inner if isinstance(inner, list) else [inner]))
    if len(keys) != 2 or not (keys & _INPUT_KEYS and keys & _NAME_KEYS):
        return False
    name = str(value[(keys & _NAME_KEYS).pop()]).removeprefix("functions.").replace(":", "__")
    return any(tool == name or tool.endswith(f"__{name}") for tool in tools)


def _fault(text: str, start: int, value: Json | ValueError) -> NoAnswer:
    if isinstance(value, json.JSONDecodeError):
        at = start + value.pos
        line, column = text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at)
        excerpt = text[max(at - _EXCERPT_CHARS, start) : at + _EXCERPT_CHARS]
        what = value.msg.removesuffix(" at").removesuffix(" starting")
        return _ask_again(f"Your JSON is broken at line {line}, column {column}: {what}.", excerpt)
    if isinstance(value, ValueError):
        return _ask_again(f"Your JSON cannot be used: {value.args[0]}.", *value.args[1:])
    return _ask_again("Your JSON is not an object.")


def _value(text: str) -> Json | ValueError:
    try:
        return _DECODER.decode(text)
    except ValueError as error:
        return error
    except RecursionError:
        return ValueError(f"it is nested more than {MAX_DEPTH} levels deep")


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
