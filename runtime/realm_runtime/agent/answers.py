"""Finds the answer in a model's reply. In doubt there is none, since asking again is cheap."""

import json
import math
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

from realm_grammar.limits import MAX_DEPTH
from realm_grammar.values import Json, JsonObject, well_formed
from realm_runtime.agent import reply_words as words
from realm_runtime.agent.conversation import ANSWER_TOOL, ModelTurn
from realm_runtime.agent.reply_parts import Part, parts_of

_EXCERPT_CHARS = 30
_NEAR_CHARS = 400
_WRAPPING = re.compile(
    r"</?(?:final_?)?(?:answer|json|output|result|response|final)>|<\|\w{1,30}\|>|</s>"
    r"|\*\*|`|[\ufeff\u200b]",
    re.IGNORECASE,
)
_LEADS_IN = re.compile(r"(?:[:\uff1a.!。]|\b(?:answer|result) is)\Z", re.IGNORECASE)
_OPEN_BEFORE = re.compile(
    r"""(?:[\[({,]|["']\s*:|(?<!=)=>?|"{3}|'{3}|(?:\A|\s)["']|<\w[^<>@/]*>)\Z"""
)
_OPEN_AFTER = re.compile(r"""[,\]})]|"[^"\n]*"\s*:""")
_SENTENCE_END = re.compile(r"(?<!e\.g)[.!?]\s+|\n")
_NAME_KEYS = {"name", "tool", "tool_name", "function", "action", "recipient_name"}
_ARGUMENT_KEYS = {
    "arguments",
    "parameters",
    "args",
    "params",
    "input",
    "tool_input",
    "action_input",
}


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
    before: str
    after: str
    is_last: bool

    @property
    def lead(self) -> str:
        """The sentence that brings it in."""
        return _SENTENCE_END.split(self.before.rstrip())[-1]

    @property
    def ends_reply(self) -> bool:
        return self.is_last and self.after.strip() in ("", ".")

    @property
    def stands_apart(self) -> bool:
        if self.part.kind == "fenced":
            return True
        rest_of_line, _, following = self.after.partition("\n")
        if rest_of_line.strip() not in ("", "."):
            return False
        if not self.before.rpartition("\n")[2].strip():
            return not (self.lead[-1:].islower() and following.lstrip()[:1].islower())
        announced = self.ends_reply or words.NAMES_THE_ANSWER.search(self.lead)
        return bool(announced and _LEADS_IN.search(self.lead))

    @property
    def is_inside_something(self) -> bool:
        if self.part.kind == "fenced":
            return False
        before, after = self.before.rstrip(), self.after.lstrip()
        return bool(_OPEN_BEFORE.search(before) or _OPEN_AFTER.match(after))


def answer_in(turn: ModelTurn, tools: Collection[str] = ()) -> Json | NoAnswer:
    """The answer tool's arguments, else the object that the text gives as its answer.

    `tools` are the names of the offered tools, by which a call written as text is known.
    """
    if submitted := [call.arguments for call in turn.tool_calls if call.name == ANSWER_TOOL]:
        return _NONE if submitted[-1] is None else submitted[-1]
    text, parts = turn.text, parts_of(turn.text)
    if any(part.kind == "call" for part in parts):
        return _CALL
    found = _data_in(text, parts)
    apart = [each for each in found if each.stands_apart]
    if not apart:
        return _why_none(text, found[0]) if found else _NONE
    last = apart[-1]
    answer = _object(text, last.part)
    if isinstance(answer, NoAnswer):
        return answer
    if _is_call(answer, {*tools, ANSWER_TOOL}):
        return _CALL
    if _is_disowned(text, parts, last) or _has_rival(text, parts, found, last, answer):
        return _UNCLEAR
    return answer


def _data_in(text: str, parts: list[Part]) -> list[_Found]:
    pieces = [part for part in parts if part.kind != "stray"]
    found = []
    for at, part in enumerate(pieces):
        if part.kind != "prose":
            before, after = (
                _WRAPPING.sub("", text[p.start : p.end]) for p in (pieces[at - 1], pieces[at + 1])
            )
            is_last = at == len(pieces) - 2
            found.append(_Found(part, _near_end(before), after, is_last))
    return found


def _near_end(prose: str) -> str:
    said = prose.rstrip()
    return said[-_NEAR_CHARS:] + ("\n" if "\n" in prose[len(said) :] else "")


def _why_none(text: str, first: _Found) -> NoAnswer:
    """A stray quote can make a broken object seem to end in the middle of a line."""
    goes_on = first.after.startswith('"')
    value = _object(text, replace(first.part, end=len(text)) if goes_on else first.part)
    return value if isinstance(value, NoAnswer) and not first.lead else _UNCLEAR


def _is_disowned(text: str, parts: list[Part], last: _Found) -> bool:
    if last.is_inside_something or words.SHOWS_SOMETHING_ELSE.search(last.lead):
        return True
    if words.OWNS_THE_ANSWER.search(last.lead) and not words.REFUSES.search(last.lead):
        return False
    return any(words.REFUSES.search(text, p.start, p.end) for p in parts if p.kind == "prose")


def _has_rival(
    text: str, parts: list[Part], found: list[_Found], last: _Found, answer: JsonObject
) -> bool:
    """Whether other data may hold this object, or may be the answer instead."""
    closes_later = any(part.kind == "stray" and part.start > last.part.start for part in parts)
    replaces = words.NAMES_THE_ANSWER.search(last.before)
    for other in found:
        if other is last or (value := _value(text[other.part.start : other.part.end])) == answer:
            continue
        is_broken = isinstance(value, ValueError)
        if other.part.start > last.part.start:
            is_object = text.startswith("{", other.part.start)
            alike = is_broken or (isinstance(value, dict) and answer.keys() & value.keys())
            is_last_word = other.ends_reply or words.TAKES_IT_BACK.search(other.lead)
            if is_object and alike and is_last_word and not words.REJECTS_IT.search(other.lead):
                return True
        elif is_broken and (closes_later or other.after.lstrip(" ").startswith('"')):
            return True
        elif other.stands_apart and not replaces:
            alike = isinstance(value, dict) and answer.keys() == value.keys()
            is_draft = (is_broken or alike) and last.lead
            if not (is_draft or words.SHOWS_SOMETHING_ELSE.search(other.lead)):
                return True
    return False


def _is_call(value: Json, tools: Collection[str]) -> bool:
    """An object with only a tool's name and its arguments, as it is or in a provider's wrapper."""
    if not isinstance(value, dict):
        return False
    keys = value.keys() - {"type", "id"}
    if len(keys) == 1 and keys <= {"function", "function_call", "tool_call", "tool_calls"}:
        inner = value[keys.pop()]
        return any(_is_call(c, tools) for c in (inner if isinstance(inner, list) else [inner]))
    if len(keys) != 2 or not (keys & _ARGUMENT_KEYS and keys & _NAME_KEYS):
        return False
    name = str(value[(keys & _NAME_KEYS).pop()]).removeprefix("functions.").replace(":", "__")
    return any(tool == name or tool.endswith(f"__{name}") for tool in tools)


def _object(text: str, part: Part) -> JsonObject | NoAnswer:
    value = _value(text[part.start : part.end])
    if isinstance(value, json.JSONDecodeError):
        at = part.start + value.pos
        line, column = text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at)
        excerpt = text[max(at - _EXCERPT_CHARS, part.start) : at + _EXCERPT_CHARS]
        what = value.msg.removesuffix(" at").removesuffix(" starting")
        return _ask_again(f"Your JSON is broken at line {line}, column {column}: {what}.", excerpt)
    if isinstance(value, ValueError):
        return _ask_again(f"Your JSON cannot be used: {value.args[0]}.", *value.args[1:])
    return value if isinstance(value, dict) else _ask_again("Your JSON is not an object.")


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
