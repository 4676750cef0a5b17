"""Split a template into text and tags, and nest its blocks."""

import re
from dataclasses import dataclass
from typing import TypeAlias

from realm_grammar.expressions import Expression, SyntaxFault
from realm_grammar.limits import MAX_DEPTH, MAX_TEMPLATE_TAGS

Body: TypeAlias = "tuple[str | Expression | If | For, ...]"

_OPEN = re.compile(r"(\{[{%])(-?)\s*")
# A quote inside a word, as in `default: it's`, opens no string.
_QUOTED = r"""(?<![^\s,:(\[=<>~{])(?:'[^']*'|"[^"]*")"""
_CLOSINGS = {"{{": "}}", "{%": "%}"}
_QUOTED_OR_CLOSING = {
    opening: re.compile(f"{_QUOTED}|(-?){re.escape(closing)}")
    for opening, closing in _CLOSINGS.items()
}
_END_RAW = re.compile(r"\{%(-?)\s*endraw\s*(-?)%\}")
_WORD = re.compile(r"(\w*)\s*")
_LOOP = re.compile(r"(\w+)(?:\s*,\s*(\w+))?\s+in\b(.*?)(\.items\(\)\s*)?", re.S)


@dataclass(frozen=True)
class If:
    branches: tuple[tuple[Expression, Body], ...]
    otherwise: Body


@dataclass(frozen=True)
class For:
    """A loop. With two names it goes over the keys and values of a map."""

    names: tuple[str, ...]
    source: Expression
    body: Body
    otherwise: Body


@dataclass(frozen=True)
class Template:
    text: str
    body: Body


def parse_template(text: str) -> Template:
    """The syntax tree of a template. Raises SyntaxFault."""
    return Template(text, _Reader(text).body((), 0))


class _Reader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0
        self.trim = False
        self.tags_read = 0
        self.word = ""
        self.tag = self.rest = (0, 0)

    def expression(self, span: tuple[int, int]) -> Expression:
        from realm_grammar.templates.grammar import parse_expression

        return parse_expression(self.text, *span)

    def text_before(self, start: int, end: int, trims_before: bool, trims_after: bool) -> str:
        """The text up to a tag, which is then passed over."""
        text = self.text[self.at : start]
        text = text.lstrip() if self.trim else text
        self.at, self.trim = end, trims_after
        return text.rstrip() if trims_before else text

    def read_tag(self, opening: re.Match[str]) -> tuple[str, tuple[int, int]]:
        """The text before the tag, and where its content lies."""
        start, braces = opening.start(), opening.span(1)
        self.tags_read += 1
        if self.tags_read > MAX_TEMPLATE_TAGS:
            message = f"It has more than the limit of {MAX_TEMPLATE_TAGS:,} tags"
            raise SyntaxFault(message, "Shorten it.", *braces)
        found = _QUOTED_OR_CLOSING[opening[1]].finditer(self.text, opening.end())
        closing = next((match for match in found if match[1] is not None), None)
        if closing is None:
            hint = "or put it in {% raw %}...{% endraw %}."
            message = f"'{opening[1]}' is never closed"
            raise SyntaxFault(message, f"Close it with '{_CLOSINGS[opening[1]]}', {hint}", *braces)
        # In `join: -}}` the hyphen is the argument.
        is_argument = self.text[opening.end() : closing.start()].rstrip().endswith(":")
        trims = bool(closing[1]) and not is_argument
        before = self.text_before(start, closing.end(), bool(opening[2]), trims)
        return before, (opening.end(), closing.start() if trims else closing.end(1))

    def body(self, closers: tuple[str, ...], depth: int) -> Body:
        opener = self.tag
        if depth > MAX_DEPTH:
            raise SyntaxFault(
                f"Blocks are nested more than {MAX_DEPTH} levels deep", "Nest fewer.", *opener
            )
        parts: list[str | Expression | If | For] = []
        while opening := _OPEN.search(self.text, self.at):
            before, content = self.read_tag(opening)
            parts.append(before)
            if opening[1] == "{{":
                parts.append(self.expression(content))
                continue
            word = _WORD.match(self.text, *content)
            assert word
            self.word, self.rest = word[1], (word.end(), content[1])
            self.tag = opening.start(), self.at
            if self.word not in ("if", "elif", "for") and self.rest[0] < self.rest[1]:
                raise self.unexpected()
            if self.word in closers:
                return tuple(parts)
            parts.append(self.block(depth + 1))
        if closers:
            raise SyntaxFault("This block is never closed", f"Add {{% {closers[-1]} %}}.", *opener)
        return (*parts, self.text_before(len(self.text), len(self.text), False, False))

    def unexpected(self) -> SyntaxFault:
        hint = "Templates have if, for and raw blocks, each closed by its own end tag."
        return SyntaxFault(f"Unexpected tag {self.text[slice(*self.tag)][:80]}", hint, *self.tag)

    def block(self, depth: int) -> str | If | For:
        if self.word == "raw":
            if end := _END_RAW.search(self.text, self.at):
                return self.text_before(*end.span(), bool(end[1]), bool(end[2]))
            raise SyntaxFault("This block is never closed", "Add {% endraw %}.", *self.tag)
        if self.word == "for":
            return self.loop(depth)
        if self.word != "if":
            raise self.unexpected()
        branches = []
        while self.word in ("if", "elif"):
            branches.append(
                (self.expression(self.rest), self.body(("elif", "else", "endif"), depth))
            )
        return If(tuple(branches), self.body(("endif",), depth) if self.word == "else" else ())

    def loop(self, depth: int) -> For:
        head = _LOOP.fullmatch(self.text, *self.rest)
        if not head or bool(head[2]) != bool(head[4]):
            hint = "Write 'for item in list' or 'for key, value in map.items()'."
            raise SyntaxFault("This loop cannot be read", hint, *self.tag)
        names = tuple(name for name in head.group(1, 2) if name)
        source, body = self.expression(head.span(3)), self.body(("else", "endfor"), depth)
        return For(
            names, source, body, self.body(("endfor",), depth) if self.word == "else" else ()
        )
