"""A pattern of JavaScript or Python is respelt here for the validator's engine.

Each token is respelt by itself. A construct that would have to be emulated is refused by name.
"""

import re
import unicodedata
from functools import lru_cache

_ANYTHING, _NOTHING = r"[\s\S]", r"[^\s\S]"
_START, _END = r"(?<![\s\S])", r"(?![\s\S])"
_ESCAPE = r"""\\(?: [pPuxN]\{[^}]*\} | [pP][A-Z] | u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w
    | u[0-9a-fA-F]{4} | U[0-9a-fA-F]{8} | x[0-9a-fA-F]{2} | c[A-Za-z] | k<\w+>
    | 0[0-7]{0,2} | [1-3][0-7]{2} | [1-9][0-9]? | . )"""
_MEMBER = _ESCAPE + "|."
_TOKEN = (
    _ESCAPE
    + r"""| (?P<set> \[ \^? (?: \] (?:\\.|[^\]\[\\])* | (?:\\.|[^\]\\])* ) \] )
    | (?P<comment> \(\?\#[^)]*\) ) | \(\?P=(?P<back>\w+)\) | \(\?[>(] | \(\?<?[=!]
    | \(\?(?P<on>[aimsux]*)(?:-(?P<off>[imsx]+))?[:)] | \(\?P?<(?P<name>[\w$]+)>
    | (?P<count> \{(?:\d+,?\d*|,\d*)\} ) | ."""
)
_REFUSED = {
    "(?>": ("an atomic group", "Use a plain group, '(?:...)'."),
    "(?(": ("a conditional", "Write the two cases as alternatives, with '|'."),
    "x": ("verbose mode", "Remove the flag 'x', with the spaces and comments that it allows."),
}
_CONTROLS = {"a": 7, "b": 8, "t": 9, "n": 10, "v": 11, "f": 12, "r": 13}
_HALVES = (
    r"(?i)(?:\\u(d[89ab]\w\w)|\[\\u(d[89ab]\w\w)-\\u(d[89ab]\w\w)\])"
    r"\[\\u(d[c-f]\w\w)-\\u(d[c-f]\w\w)\]"
)


def is_portable(pattern: str) -> bool:
    """Tell whether it keeps to the syntax that every provider takes."""
    return not re.search(r"\(\?(?!:)|\\[pPkAZzNU1-9]|\\u\{|\[\^?\]", pattern.replace("\\\\", "_"))


@lru_cache(maxsize=4096)
def pattern_fault(pattern: str) -> tuple[str, str] | None:
    """Say why a schema may not have this pattern, and what to write in its place."""
    if refused := _refused_in(pattern):
        return f"'{pattern}' uses {refused[0]}, which is not supported", refused[1]
    if engine_takes(respelt(pattern)):
        return None
    if re.search(r"\(\?(?:<?[=!][^()]*|[a-z-]*:)\)[*+?{]", pattern):
        message = f"'{pattern}' repeats a look-around or an empty group, which is not supported"
        return message, "Remove the repetition."
    hint = "Write it as JavaScript or Python takes it."
    return f"'{pattern}' is not a valid regular expression", hint


@lru_cache(maxsize=4096)
def respelt(pattern: str) -> str:
    """Give the pattern in the engine's spelling, or unchanged if it has none."""
    # The engine takes the flag `s`, but does not heed it.
    if _refused_in(pattern) or (engine_takes(pattern) and not re.search(r"\(\?[a-z]*s", pattern)):
        return pattern
    flags = [frozenset[str]()]
    try:
        tokens = _tokens(re.sub(_HALVES, _whole_characters, pattern))
        names = [token["name"] for token in tokens if token["name"] or token[0] == "("]
        text = "".join(_spelt(token, names, flags) for token in tokens)
    except (ValueError, LookupError, TypeError):
        return pattern
    return text if engine_takes(text) else pattern


@lru_cache(maxsize=4096)
def engine_takes(pattern: str) -> bool:
    import jsonschema_rs

    try:
        jsonschema_rs.validator_for({"pattern": pattern})
    except ValueError:
        return False
    return True


def _tokens(pattern: str) -> list[re.Match[str]]:
    return list(re.finditer(_TOKEN, pattern, re.VERBOSE | re.DOTALL))


def _refused_in(pattern: str) -> tuple[str, str] | None:
    keys = ("x" if "x" in (token["on"] or "") else token[0] for token in _tokens(pattern))
    return next((_REFUSED[key] for key in keys if key in _REFUSED), None)


def _spelt(token: re.Match[str], names: list[str], flags: list[frozenset[str]]) -> str:
    """Respell one token. `names` has an entry for each group, which is referred to by number.

    `flags` has those of each group that is open, and is kept up to date.
    """
    text = token[0]
    if token["set"]:
        return _set(text)
    if token["comment"]:
        return ""
    if token["back"] or text.startswith("\\k<"):
        return f"(?:\\{names.index(token['back'] or text[3:-1]) + 1})"
    if token["on"] is not None:
        outer = flags.pop() if text.endswith(")") else flags[-1]
        flags.append(outer.union(token["on"]).difference(token["off"] or ""))
        on, off = (re.sub("[^im]", "", token[side] or "") for side in ("on", "off"))
        kept = f"{on}-{off}".rstrip("-")
        return f"(?{kept}{text[-1]}" if kept or text == "(?)" or text[-1] == ":" else ""
    if text[0] == "(":
        flags.append(flags[-1])
        return "(" if token["name"] else text
    if text == ")":
        flags.pop()
    elif text == "." and "s" in flags[-1]:
        return _ANYTHING
    elif token["count"]:
        return text.replace("{,", "{0,")
    elif text in "{}]":
        return "\\" + text
    elif text in (r"\A", r"\Z", r"\z"):
        plain, in_any_mode = ("^", _START) if text == r"\A" else ("$", _END)
        return in_any_mode if "m" in flags[-1] else plain
    elif text[0] == "\\" and not re.fullmatch(r"\\([bB]|[1-9]\d?)?", text):
        return _written(_meaning(text))
    return text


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
    """Give one character's code, or the escape itself if that stands for many."""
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
