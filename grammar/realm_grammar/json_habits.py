"""What people and assistants write into JSON that JSON does not have."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from json import JSONDecodeError

_TOKENS = re.compile(
    r""""(?:[^"\\\n]|\\.)*+"?|(?P<fence>```|~~~)|(?P<comment>(?<![\w:/])(?://[^\n]*|/\*))"""
    r"""|(?P<hash>\#[^\n]*)|(?P<comma>,(?=\s*+[\]}]))|(?P<single>'[^'\n]*+'?)"""
    r"|(?P<curly>(?<!\w)[\u2018-\u201f\xab\xbb])|(?P<python>\b(?:True|False|None)\b)"
    r"|(?P<blank>[\xa0\u2000-\u200f\u202f\u2060\u3000\ufeff])|(?P<bare>\b[^\W\d]\w*+(?=\s*+:))"
)
_COMMENT = "a comment", "Remove it: JSON has no comments."
_WORDING = {
    "fence": ("a Markdown fence", "Keep only what is between the fences."),
    "comment": _COMMENT,
    "hash": _COMMENT,
    "comma": ("a trailing comma", "Remove the comma after the last item."),
    "single": ("single quotes", "Use double quotes."),
    "curly": ("curly quotes", "Use straight double quotes."),
    "python": ("a Python constant", "Write true, false or null."),
    "blank": ("a no-break or invisible space", "Use a plain space."),
    "bare": ("a key without quotes", "Put it in double quotes. A shell may have taken them."),
}
_FENCE = re.compile(r"^ *(```|~~~)", re.M)
_MISREAD_AS_YAML = ("fence", "comment", "curly", "blank")


@dataclass(frozen=True)
class Habit:
    cause: str
    hint: str
    offset: int


def habit_behind(error: ValueError) -> Habit | None:
    """What made `parse_json` refuse a text, if it is a known habit."""
    if not isinstance(error, JSONDecodeError):
        return None
    if fence := _FENCE.search(error.doc):
        return Habit(*_WORDING["fence"], fence.start(1))
    for kind, habit in _habits(error.doc):
        # Python blames a trailing comma on the bracket after it.
        if habit.offset == error.pos or (kind == "comma" and habit.offset < error.pos):
            return habit
        if habit.offset > error.pos:
            break
    return None


def why_not_lines(text: str) -> str | None:
    """Say why a text is no JSON Lines, if it is one value that spreads over several lines."""
    if text.lstrip().partition("\n")[0].strip() in ("[", "{", "[{") or re.match(
        r"\s*\[.*,\s*\n", text
    ):
        return "it is one JSON value over several lines, where one on each line is wanted."
    return None


def habit_misread_as_yaml(text: str) -> Habit | None:
    """YAML reads the other habits as they were meant."""
    return next((habit for kind, habit in _habits(text) if kind in _MISREAD_AS_YAML), None)


def _habits(text: str) -> Iterator[tuple[str, Habit]]:
    for found in _TOKENS.finditer(text):
        if kind := found.lastgroup:
            yield kind, Habit(*_WORDING[kind], found.start())
