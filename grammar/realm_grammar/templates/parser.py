"""Split a template into text and tags, and nest its blocks."""

import re
from dataclasses import dataclass
from typing import TypeAlias

from realm_grammar.expressions import Expression, SyntaxFault
from realm_grammar.limits import MAX_DEPTH

Body: TypeAlias = "tuple[str | Expression | If | For, ...]"

_OPEN = re.compile(r"\{[{%]")
_TAG = re.compile(r"""\{[{%](-?)\s*+((?>'[^']*'|"[^"]*"|.)*?)(-?)(\}\}|%\})""", re.S)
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
        self.word = ""
        self.tag = self.rest = (0, 0)

    def expression(self, span: tuple[int, int]) -> Expression:
        from realm_grammar.templates.grammar import parse_expression

        return parse_expression(self.text, *span)

    def text_before(self, tag: re.Match[str] | None) -> str:
        text = self.text[self.at : tag.start() if tag else None]
        text = text.lstrip() if self.trim else text
        self.at = tag.end() if tag else len(self.text)
        self.trim = bool(tag and tag[0][-3] == "-")
        return text.rstrip() if tag and tag[1] else text

    def body(self, closers: tuple[str, ...], depth: int) -> Body:
        opener = self.tag
        if depth > MAX_DEPTH:
            raise SyntaxFault(
                f"Blocks are nested more than {MAX_DEPTH} levels deep", "Nest fewer.", *opener
            )
        parts: list[str | Expression | If | For] = []
        while opening := _OPEN.search(self.text, self.at):
            closing = "}}" if opening[0] == "{{" else "%}"
            tag = _TAG.match(self.text, opening.start())
            if not tag or tag[4] != closing:
                hint = f"Close it with '{closing}', or put it in {{% raw %}}...{{% endraw %}}."
                raise SyntaxFault(f"'{opening[0]}' is never closed", hint, *opening.span())
            parts.append(self.text_before(tag))
            if closing == "}}":
                parts.append(self.expression(tag.span(2)))
                continue
            word = _WORD.match(self.text, *tag.span(2))
            assert word
            self.word, self.tag, self.rest = word[1], tag.span(), (word.end(), tag.end(2))
            if self.word not in ("if", "elif", "for") and self.rest[0] < self.rest[1]:
                raise self.unexpected()
            if self.word in closers:
                return tuple(parts)
            parts.append(self.block(depth + 1))
        if closers:
            raise SyntaxFault("This block is never closed", f"Add {{% {closers[-1]} %}}.", *opener)
        return (*parts, self.text_before(None))

    def unexpected(self) -> SyntaxFault:
        hint = "Templates have if, for and raw blocks, each closed by its own end tag."
        return SyntaxFault(f"Unexpected tag {self.text[slice(*self.tag)]}", hint, *self.tag)

    def block(self, depth: int) -> str | If | For:
        if self.word == "raw":
            if end := _END_RAW.search(self.text, self.at):
                return self.text_before(end)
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
