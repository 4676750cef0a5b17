"""A pattern of JavaScript or Python, in the spelling that the validator's engine takes."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

_ANYTHING, _NOTHING = r"[\s\S]", r"[^\s\S]"
_START, _END = r"(?<![\s\S])", r"(?![\s\S])"
_MARK = r"(?=[\s\S]*(?<=(?<m{}>[\s\S]))|)"
"""Captures the text's last character, to show that the group before it took part."""
_ESCAPE = r"""\\(?: [pPuxN]\{[^}]*\} | [pP][A-Z] | u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w
    | u[0-9a-fA-F]{4} | U[0-9a-fA-F]{8} | x[0-9a-fA-F]{2} | c[A-Za-z] | k<\w+>
    | 0[0-7]{0,2} | [1-3][0-7]{2} | [1-9][0-9]? | . )"""
_MEMBER = _ESCAPE + "|."
_TOKEN = (
    _ESCAPE
    + r"""| (?P<set> \[ \^? (?: \] (?:\\.|[^\]\[\\])* | (?:\\.|[^\]\\])* ) \] )
    | (?P<comment> \(\?\#[^)]*\) ) | \(\?P=(?P<back>\w+)\) | \(\?\((?P<test>\w+)\)
    | \(\?(?P<on>[aimsux]*)(?:-(?P<off>[imsx]+))?[:)] | \(\?P?<(?P<name>[\w$]+)>
    | \(\?(?:<?[=!]|>) | (?P<count> \{(?:\d+,?\d*|,\d*)\} ) | ."""
)
_CONTROLS = {"a": 7, "b": 8, "t": 9, "n": 10, "v": 11, "f": 12, "r": 13}
_HALVES = (
    r"(?i)(?:\\u(d[89ab]\w\w)|\[\\u(d[89ab]\w\w)-\\u(d[89ab]\w\w)\])"
    r"\[\\u(d[c-f]\w\w)-\\u(d[c-f]\w\w)\]"
)


def is_portable(pattern: str) -> bool:
    """Whether it keeps to the syntax that every provider takes."""
    return not re.search(r"\(\?(?!:)|\\[pPkAZzNU1-9]|\\u\{|\[\^?\]", pattern.replace("\\\\", "_"))


@lru_cache(maxsize=4096)
def respelt(pattern: str) -> str:
    """A pattern that neither language takes stays one that the engine refuses."""
    # The engine takes the flag `s`, but does not heed it.
    if engine_takes(pattern) and not re.search(r"\(\?[a-z]*s", pattern):
        return pattern
    try:
        return _Speller(re.sub(_HALVES, _whole_characters, pattern)).text()
    except (ValueError, LookupError, TypeError):
        return pattern


@lru_cache(maxsize=4096)
def engine_takes(pattern: str) -> bool:
    import jsonschema_rs

    try:
        jsonschema_rs.validator_for({"pattern": pattern})
    except ValueError:
        return False
    return True


@dataclass(eq=False, repr=False)
class _Group:
    flags: frozenset[str]
    closing: str = ")"
    start: int = 0
    looks_around: bool = False
    otherwise: str | None = None
    """Of a conditional: what starts its second branch."""


class _Speller:
    """Names every group, since the groups that it adds would shift the numbers."""

    def __init__(self, pattern: str) -> None:
        self._pattern = pattern
        self._out: list[str] = []
        self._open = [_Group(frozenset())]
        self._numbers: dict[str, int] = {}
        self._groups = 0
        self._tested = set(re.findall(r"\(\?\((\w+)\)", pattern))

    def text(self) -> str:
        at, tokens = 0, re.compile(_TOKEN, re.VERBOSE | re.DOTALL)
        while token := tokens.match(self._pattern, at):
            at = token.end()
            is_verbose = "x" in self._open[-1].flags
            if is_verbose and token[0] == "#":
                at = self._pattern.find("\n", at) + 1 or len(self._pattern)
            elif not (token["comment"] or (is_verbose and token[0].isspace())):
                self._out.append(self._spelt(token))
        return "".join(self._out)

    def _spelt(self, token: re.Match[str]) -> str:
        text, group = token[0], self._open[-1]
        if token["set"]:
            return _set(text)
        if token["back"] or text.startswith("\\k<"):
            return f"\\k<g{self._numbers[token['back'] or text[3:-1]]}>"
        if text[0] == "(":
            return self._opening(token)
        if text == ")":
            return self._closing(self._pattern[token.end() : token.end() + 1])
        if text == "|" and group.otherwise:
            text, group.otherwise = group.otherwise, None
        elif text == "." and "s" in group.flags:
            return _ANYTHING
        elif token["count"]:
            return text.replace("{,", "{0,")
        elif text in "{}]":
            return "\\" + text
        elif text[0] == "\\":
            if text[1:].isdecimal() and text[1] != "0" and len(text) < 4:
                return f"\\k<g{text[1:]}>"
            if text[1] in "AZz":
                plain, in_any_mode = ("^", _START) if text[1] == "A" else ("$", _END)
                return in_any_mode if "m" in group.flags else plain
            return text if text[1] in "bB" else _written(_meaning(text))
        return text

    def _opening(self, token: re.Match[str]) -> str:
        text, outer = token[0], self._open[-1]
        group = _Group(outer.flags, start=len(self._out), looks_around=text[-1] in "=!")
        if token["on"] is not None:
            group.flags = outer.flags.union(token["on"]).difference(token["off"] or "")
            on, off = (re.sub("[^im]", "", token[side] or "") for side in ("on", "off"))
            kept = f"{on}-{off}".rstrip("-")
            if text[-1] == ")":
                outer.flags = group.flags
                return f"(?{kept})" if kept or text == "(?)" else ""
            text = f"(?{kept}:"
        elif text == "(?>":
            # What a look-ahead has matched is never given back.
            text, group.closing = f"(?:(?=(?<a{group.start}>", f"))\\k<a{group.start}>)"
        elif test := token["test"]:
            # Only a mark that captured nothing matches at the end of the text.
            unmarked = f"{_ANYTHING}*{_END}\\k<m{test}>"
            text, group.otherwise = f"(?:(?!{unmarked})", f"|(?={unmarked})"
        elif text == "(" or token["name"]:
            self._groups += 1
            self._numbers[token["name"] or ""] = self._groups
            text = f"(?<g{self._groups}>"
            marks = sorted(self._tested & {token["name"], str(self._groups)})
            if marks:
                text, group.closing = f"(?:{text}", f"){''.join(map(_MARK.format, marks))})"
        self._open.append(group)
        return text

    def _closing(self, following: str) -> str:
        if len(self._open) == 1:
            raise ValueError("no group is open")
        group = self._open.pop()
        is_repeated = following in ("*", "+", "?", "{")
        if is_repeated and (group.looks_around or group.start == len(self._out) - 1):
            # The engine repeats nothing that is empty, but does repeat a choice.
            self._out[group.start] = "(?:" + self._out[group.start]
            return f"{group.closing}|{_NOTHING})"
        return (group.otherwise or "") + group.closing


def _set(text: str) -> str:
    if text in ("[]", "[^]"):
        return _NOTHING if text == "[]" else _ANYTHING
    opening = "[^" if text.startswith("[^") else "["
    members = re.findall(_MEMBER, text[len(opening) : -1], re.VERBOSE | re.DOTALL)
    out, at = [], 0
    while at < len(members):
        low = _meaning(members[at])
        is_range = members[at + 1 : at + 2] == ["-"] and at + 2 < len(members)
        high = _meaning(members[at + 2]) if is_range else None
        if isinstance(low, int) and isinstance(high, int):
            out.append(_range(low, high))
            at += 3
        else:
            out.append(_written(low))
            at += 1
    return f"{opening}{''.join(out)}]"


def _range(low: int, high: int) -> str:
    """A range that ends among UTF-16's half characters stands for the whole ones."""
    low_is_half, high_is_half = (0xD800 <= code <= 0xDFFF for code in (low, high))
    if not (low_is_half or high_is_half) or low > high:
        return f"{_written(low)}-{_written(high)}"
    below = "" if low_is_half else _range(low, 0xD7FF)
    return below + ("" if high_is_half else _range(0xE000, high)) + _range(0x10000, 0x10FFFF)


def _meaning(member: str) -> int | str:
    """One character's code, or an escape that stands for many."""
    if len(member) == 1:
        return ord(member)
    letter, rest = member[1], member[2:].strip("{}")
    if letter in "dDsSwW" or (letter in "pP" and rest):
        return member
    if letter in "01234567":
        return int(member[1:], 8)
    if not rest:
        return _CONTROLS.get(letter, ord(letter))
    if letter in "Nc":
        return ord(unicodedata.lookup(rest)) if letter == "N" else ord(rest) % 32
    return _joined(*rest.split("\\u")) if "\\u" in rest else int(rest, 16)


def _written(meaning: int | str) -> str:
    if isinstance(meaning, str):
        return meaning
    if 0xD800 <= meaning <= 0xDFFF:
        raise ValueError("half a character")
    return f"\\u{meaning:04x}" if meaning <= 0xFFFF else chr(meaning)


def _joined(high: str, low: str) -> int:
    return 0x10000 + (int(high, 16) - 0xD800) * 0x400 + int(low, 16) - 0xDC00


def _whole_characters(pair: re.Match[str]) -> str:
    first, last = _joined(pair[1] or pair[2], pair[4]), _joined(pair[1] or pair[3], pair[5])
    return f"[\\U{first:08x}-\\U{last:08x}]"
