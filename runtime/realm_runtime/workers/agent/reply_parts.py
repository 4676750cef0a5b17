"""Divides a reply's text, in one pass, into prose, data and calls. Thinking is left out."""

import re
from dataclasses import dataclass
from typing import Literal

_THOUGHT = (
    r"(?:\w{1,20}:)?(?:think(?:ing)?|thoughts?|reason(?:ing)?|reflection|analysis|scratch_?pad"
    r"|draft|plan(?:ning)?|(?:inner|internal)[_-](?:monologue|thoughts?)|thought_process)"
)
_THOUGHT_STARTS = (
    r"(?!(?<=\w )<\w+>(?: \w|[,.;:]))"  # A tag in mid-sentence is only spoken of.
    rf"<(?P<tag>{_THOUGHT})(?:\s[^<>]{{0,200}})?>"
    r"|\[THINK\]|◁think▷|<\|begin_of_thought\|>|<\|channel\|?>(?:analysis|thought)"
)
_MARKED_END = (
    r"\[/THINK\]|◁/think▷|<\|end_of_thought\|>|<channel\|>|assistantfinal"
    r"|<\|channel\|>final[^{\n]{0,40}?<\|message\|>"
)
_THOUGHT_ENDS = rf"</{_THOUGHT}\s{{0,9}}>|{_MARKED_END}"
_CALL = (
    r"</?(?:\w{1,20}:)?(?:tool_?(?:calls?|use|code)|function_?calls?|invoke)\b"
    r"|<function(?:[=>]| name=)"
    r"|\[TOOL_(?:CALLS|REQUEST)\]|\[ARGS\]|<\|python_tag\|>|<[|\uff5c]tool[_▁]call"
    r"|<\|channel\|>commentary|\bto=functions\.|^Action Input:|```tool_(?:call|code|use)"
)
_TOKEN = re.compile(
    rf"(?P<thought>{_THOUGHT_STARTS})|(?P<thought_end>{_THOUGHT_ENDS})|(?P<call>{_CALL})"
    r"|(?P<fence>`{3,}+|~{3,}+)(?:[ \t]*+(?P<language>[\w+#-]++)[^\n`{\[]*+)?"
    r"|(?P<code>`(?!\{[^`\n]*\}`)[^`\n]++`(?!`))|(?P<opening>[{\[])|(?P<closing>[}\]])",
    re.IGNORECASE | re.MULTILINE,
)
_IN_DATA = re.compile(rf'\\.|["{{}}\[\]]|```|~~~|{_THOUGHT_ENDS}', re.IGNORECASE | re.DOTALL)
_LOOKS_LIKE_DATA = re.compile(
    r"""\{\s*+(?:["'“}\\/#]|\{\s*+"|\w++\s*+:|\Z)|[{\[][ \t\r]*+\n|\[\s*+[{\["]"""
)
_BRACKETED_WORDS = re.compile(r'\[[^\[\]{}"\n]*+\]|\{[^\[\]{}"\n]*+\}|\{\{[^{}"\n]*+\}\}')
_BLANKS = re.compile(r"\s*")
_PLAIN = ("", "text", "txt", "plaintext")


@dataclass(frozen=True, slots=True)
class Part:
    kind: Literal["prose", "data", "fenced", "call", "stray"]
    """`data` starts with a bracket, `fenced` fills a fence for JSON, and `stray` closes nothing."""
    start: int
    end: int


def parts_of(text: str) -> list[Part]:
    """Code in other languages is left out too."""
    parts: list[Part] = []
    prose = position = 0
    while token := _TOKEN.search(text, position):
        start, position = token.span()
        found = None
        if token["thought_end"]:  # Some servers put the opening tag in the prompt.
            parts, prose = [], position
            continue
        if token["thought"]:
            closing = rf"</{token['tag']}\s*>" if token["tag"] else _MARKED_END
            if not (end := re.compile(closing, re.IGNORECASE).search(text, position)):
                return []
            position = end.end()
        elif token["fence"]:
            found, position = _fenced(text, token)
        elif token["call"] or token["closing"]:
            parts.append(Part("call" if token["call"] else "stray", start, position))
            continue
        elif token["opening"] and _opens_data(text, start):
            position = _end_of_data(text, start)
            found = Part("data", start, position)
        else:
            words = _BRACKETED_WORDS.match(text, start)
            position = words.end() if words else position
            continue
        parts += [Part("prose", prose, start), *([found] if found else [])]
        prose = position
    return [*parts, Part("prose", prose, len(text))]


def _opens_data(text: str, start: int) -> bool:
    if _LOOKS_LIKE_DATA.match(text, start):
        return True
    return text.startswith("\n{", start - 1) and not _BRACKETED_WORDS.match(text, start)


def _fenced(text: str, opening: re.Match[str]) -> tuple[Part | None, int]:
    """What the fence holds, if that may be JSON, and where the fence ends."""
    language, fence = (opening["language"] or "").lower(), opening["fence"]
    start = after = _past_blanks(text, opening.end())
    is_json = language.startswith("json")
    if (is_json or language in _PLAIN) and text.startswith(("{", "["), start):
        is_json, after = True, _end_of_data(text, start)
    following = _past_blanks(text, after)
    marks = re.compile(rf"{fence[0]}++[ \t\r]*+(?P<line_end>$)?", re.MULTILINE)
    end = past = len(text)
    for mark in marks.finditer(text, following):
        if mark[0].startswith(fence) and (mark.start() == following or mark["line_end"] == ""):
            end, past = mark.span()
            break
    return Part("fenced", start, end) if is_json else None, past


def _end_of_data(text: str, start: int) -> int:
    """Where its brackets close. If they never do, all that follows may belong to it."""
    depth, in_string = 0, False
    for token in _IN_DATA.finditer(text, start):
        mark = token[0]
        if mark == '"':
            in_string = not in_string
        elif in_string or mark[0] == "\\":
            continue
        elif mark not in "{[]}":
            return token.start()
        elif not (depth := depth + (1 if mark in "{[" else -1)):
            return token.end()
    return len(text)


def _past_blanks(text: str, position: int) -> int:
    blanks = _BLANKS.match(text, position)
    return blanks.end() if blanks else position
