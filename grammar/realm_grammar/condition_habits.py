"""Spellings that people bring to a condition from other languages, or from a word processor."""

import re
from collections.abc import Callable

CONSTANTS = {
    **dict.fromkeys(("True", "TRUE"), "true"),
    **dict.fromkeys(("False", "FALSE"), "false"),
    **dict.fromkeys(("None", "none", "NULL", "Null", "nil", "undefined"), "null"),
}
INVISIBLE = "\xad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff"
ODD_BLANKS = "\xa0\u2000-\u200a\u202f"
DASHES = "\u2010-\u2015\u2212"
QUOTES = "\u2018-\u201f\xab\xbb\u2039\u203a\u2032\u2033\xb4`"
LONGEST = 500
"""Longer text is not looked at: some patterns take quadratic time, and no hint could show it."""

_PATH = r"(?<![\w$.-])(?P<path>[\w$-]+(?:\.[\w$-]+)*)"
_TEXT = r"""'[^']*'|"[^"]*\""""
_SIGNS = {"≥": ">=", "≤": "<=", "≠": "!=", "=>": ">=", "=<": "<=", "<>": "!=", "=": "=="}
_WORDS = {"eq": "==", "ne": "!=", "gt": ">", "ge": ">=", "lt": "<", "le": "<=", "equals": "=="}
_SEARCHES = {"includes": "contains", "startswith": "starts_with", "endswith": "ends_with"}
_SEARCH = r"(?P<verb>(?i:includes|contains|starts_?with|ends_?with))"
_LENGTH = "Count with len(...)."
_NULL = "Test for a value with '== null' or '!= null'."


def _quoted(found: re.Match[str]) -> str:
    return f'"{found["inner"]}"' if "'" in found["inner"] else f"'{found['inner']}'"


def _search(found: re.Match[str]) -> str:
    verb = found["verb"].lower()
    return f"{found['path']} {_SEARCHES.get(verb, verb)} {found['sought']}"


# In order: a later one may rest on what an earlier one wrote.
_HABITS: list[tuple[str, str | Callable[[re.Match[str]], str], str]] = [
    (f"[{INVISIBLE}\u200c\u200d]", "", "Remove the invisible character."),
    (
        rf"""(?<!\w)[{QUOTES}'"](?P<inner>[^'"]*?)[{QUOTES}'"](?!\w)""",
        _quoted,
        "Use straight quotes.",
    ),
    (f"[{ODD_BLANKS}]", " ", "Use plain spaces."),
    (f"[{DASHES}]", "-", "Use a plain hyphen."),
    (r"\$?\{\{\s*|\s*\}\}", "", "A condition is not a template: leave out the braces."),
    (r"\s*&&?\s*", " and ", "Write 'and'."),
    (r"\s*\|\|\s*", " or ", "Write 'or'."),
    (r"(?<=\s)(?:AND|And)(?=\s)", "and", "Write 'and' in lower case."),
    (r"(?<=\s)(?:OR|Or)(?=\s)", "or", "Write 'or' in lower case."),
    (r"(?<![\w.])(?:NOT|Not|IN|In)(?=[\s(])", lambda m: m[0].lower(), "Write it in lower case."),
    (r"(?P<sign>[=!])==", r"\g<sign>=", "Compare with '==' or '!='."),
    (
        r"[≥≤≠]|=>|=<|<>|(?<![=!<>])=(?![=~])",
        lambda m: _SIGNS[m[0]],
        "Compare with '==', '!=', '<=' or '>='.",
    ),
    (
        r"(?<=\s)-?(?P<word>eq|ne|gt|ge|lt|le|equals)(?=\s)",
        lambda m: _WORDS[m["word"]],
        "Compare with signs, such as '=='.",
    ),
    (r"!(?!=)\s*", "not ", "Write 'not', or '!='."),
    (
        r"""(?<=[\w\]])\[['"]?(?P<key>[\w-]+)['"]?\]""",
        r".\g<key>",
        "Index a list with a dot, as in 'step.items.0'.",
    ),
    (r"(?<=\w)\?\.", ".", "A path needs no '?': what is missing equals null."),
    (
        rf"{_PATH}(?:\s*\|\s*(?:length|count|len|size)\b|\.(?:length|size|count|len)\(\))",
        r"len(\g<path>)",
        f"{_LENGTH} Conditions have no filters.",
    ),
    (r"(?<![\w.])(?:(?:length|size|count)\s*|len\s+)\(", "len(", _LENGTH),
    (rf"{_PATH}\.length(?![\w.-])", r"len(\g<path>)", _LENGTH),
    (rf"{_PATH}\s*(?:\sis\s+not\s+empty\b|!=\s*(?:\[\]|\{{\}}))", r"len(\g<path>) > 0", _LENGTH),
    (rf"{_PATH}\s*(?:\sis\s+empty\b|==\s*(?:\[\]|\{{\}}))", r"len(\g<path>) == 0", _LENGTH),
    (r"\bis\s+not\s+defined\b", "== null", _NULL),
    (r"\b(?:is\s+defined|(?<=\s)exists)\b", "!= null", _NULL),
    (r"(?<=\s)is\s+not(?=\s)", "!=", "Write '!=' for 'is not'."),
    (r"(?<=\s)is(?=\s)", "==", "Write '==' for 'is'."),
    (rf"{_PATH}\.{_SEARCH}\((?P<sought>{_TEXT}|[^()]*)\)", _search, "Conditions call nothing."),
    (
        rf"{_SEARCH}\(\s*{_PATH}\s*,\s*(?P<sought>{_TEXT}|[^()]*)\)",
        _search,
        "Conditions call nothing.",
    ),
    (
        rf"(?<![\w.])(?P<sought>{_TEXT})\s+(?P<no>not\s+)?in\s+{_PATH}",
        r"\g<no>\g<path> contains \g<sought>",
        "The path comes first.",
    ),
    (r"(?<=\s)in\s*\((?P<items>[^()]*)\)", r"in [\g<items>]", "Put a list in square brackets."),
    (
        rf"(?<=[=\[,])(?P<gap>\s*)(?P<word>{'|'.join(CONSTANTS)})(?![\w.-])",
        lambda m: m["gap"] + CONSTANTS[m["word"]],
        "The constants are true, false and null.",
    ),
]


def respelt(text: str) -> tuple[str, list[str]]:
    """The condition as Realm spells it, and a sentence for each habit that was found."""
    advice: list[str] = []
    if len(text) > LONGEST:
        return text, advice
    for pattern, replacement, sentence in _HABITS:
        if (changed := _outside_quotes(pattern, replacement, text)) != text:
            text = changed
            advice.append(sentence)
    return text.strip(), list(dict.fromkeys(advice))


def _outside_quotes(pattern: str, new: str | Callable[[re.Match[str]], str], text: str) -> str:
    def replaced(found: re.Match[str]) -> str:
        if found["habit"] is None or re.fullmatch(_TEXT, found[0]):
            return found[0]
        return found.expand(new) if isinstance(new, str) else new(found)

    return re.sub(f"(?P<habit>{pattern})|{_TEXT}", replaced, text)
