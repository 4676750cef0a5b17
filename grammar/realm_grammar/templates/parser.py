"""Split a template into text and tags, and nest its blocks."""

import re
from dataclasses import dataclass
from typing import TypeAlias

from realm_grammar.expressions import Choice, Entries, Expression, SyntaxFault
from realm_grammar.limits import MAX_DEPTH, MAX_TEMPLATE_TAGS
from realm_grammar.syntax import unsupported
from realm_grammar.syntax.parsing import parse_expression, parsing_once

Body: TypeAlias = "tuple[str | Expression | If | For | Set, ...]"

_HINT = "Write a path with optional filters; put literal braces in {% raw %}...{% endraw %}."
# A shell's `${#list}` opens no comment.
_OPEN = re.compile(r"(\{[{%]|(?<!\$)\{#(?=[\s-]|[^{}]*#\}))(-?)\s*")
_END_COMMENT = re.compile(r"(-?)#\}")
# A quote inside a word, as in `default: it's`, opens no string.
_QUOTED = r"""(?<![^\s,:(\[=<>~{+*])(?:'[^']*'|"[^"]*")"""
_CLOSINGS = {"{{": "}}", "{%": "%}", "{#": "#}"}
_QUOTED_OR_CLOSING = {
    opening: re.compile(rf"{_QUOTED}|(-?){re.escape(closing)}|\{{(?=\s*{_QUOTED}\s*:)")
    for opening, closing in _CLOSINGS.items()
}
_QUOTED_OR_BRACE = re.compile(f"{_QUOTED}|[{{}}]")
_END_RAW = re.compile(r"\{%(-?)\s*endraw\s*(-?)%\}")
_WORD = re.compile(r"(\w*)\s*")
_NAMES = r"(\w+(?:\s*,\s*\w+)*)"
_LOOP = re.compile(rf"(\()?{_NAMES}(?(1)\))\s+in\b(.*?)(\.items\(\)\s*)?", re.S)
_SET = re.compile(rf"{_NAMES}\s*(?:=(.*))?", re.S)


@dataclass(frozen=True)
class If:
    branches: tuple[tuple[Expression, Body], ...]
    otherwise: Body


@dataclass(frozen=True)
class For:
    names: tuple[str, ...]
    source: Expression
    test: Expression | None
    body: Body
    otherwise: Body


@dataclass(frozen=True)
class Set:
    names: tuple[str, ...]
    value: "Expression | Body"


@dataclass(frozen=True)
class Template:
    text: str
    body: Body


@parsing_once
def parse_template(text: str) -> Template:
    """The syntax tree of a template. Raises SyntaxFault."""
    return Template(text, _Reader(text).body((), 0))


class _Reader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0
        self.trim = False
        self.tags_read = 0
        self.last_comment_end = text.rfind("#}")
        self.word = ""
        self.tag = self.rest = (0, 0)

    def expression(self, span: tuple[int, int]) -> Expression:
        return parse_expression(self.text, *span, _HINT)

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
        closing = self.closing(opening)
        if closing is None:
            hint = "or put it in {% raw %}...{% endraw %}."
            message = f"'{opening[1]}' is never closed"
            raise SyntaxFault(message, f"Close it with '{_CLOSINGS[opening[1]]}', {hint}", *braces)
        # In `join: -}}` the hyphen is the argument.
        content = self.text[opening.end() : closing.start()]
        is_argument = opening[1] != "{#" and content.rstrip().endswith(":")
        trims = bool(closing[1]) and not is_argument
        before = self.text_before(start, closing.end(), bool(opening[2]), trims)
        return before, (opening.end(), closing.start() if trims else closing.end(1))

    def closing(self, opening: re.Match[str]) -> re.Match[str] | None:
        """The end of a tag, which is not inside quotes or a map."""
        if opening[1] == "{#":
            return _END_COMMENT.search(self.text, opening.end(1))
        at, maps = opening.end(), 0
        sought = _QUOTED_OR_CLOSING[opening[1]]
        while found := (_QUOTED_OR_BRACE if maps else sought).search(self.text, at):
            if found.lastindex:
                return found
            at, maps = found.end(), maps + {"{": 1, "}": -1}.get(found[0], 0)
        return None

    def body(self, closers: tuple[str, ...], depth: int) -> Body:
        opener = self.tag
        if depth > MAX_DEPTH:
            raise SyntaxFault(
                f"Blocks are nested more than {MAX_DEPTH} levels deep", "Nest fewer.", *opener
            )
        parts: list[str | Expression | If | For | Set] = []
        while opening := _OPEN.search(self.text, self.at):
            if opening[1] == "{#" and opening.end(1) > self.last_comment_end:
                # A stored plan may hold this as text. The compiler asks for it to be closed.
                parts.append(self.text_before(opening.end(1), opening.end(1), False, False))
                continue
            before, content = self.read_tag(opening)
            parts.append(before)
            if opening[1] == "{{":
                parts.append(self.expression(content))
            if opening[1] != "{%":
                continue
            word = _WORD.match(self.text, *content)
            assert word
            self.word, self.rest = word[1], (word.end(), content[1])
            self.tag = opening.start(), self.at
            if self.word not in ("if", "elif", "for", "set") and self.rest[0] < self.rest[1]:
                raise self.unexpected()
            if self.word in closers:
                return tuple(parts)
            parts.append(self.block(depth + 1))
        if closers:
            raise SyntaxFault("This block is never closed", f"Add {{% {closers[-1]} %}}.", *opener)
        return (*parts, self.text_before(len(self.text), len(self.text), False, False))

    def unexpected(self) -> SyntaxFault:
        if instead := unsupported.TAGS.get(self.word):
            return SyntaxFault(f"Jinja's '{self.word}' tag is not supported", instead, *self.tag)
        hint = "Templates have if, for, set and raw blocks, each closed by its own end tag."
        return SyntaxFault(f"Unexpected tag {self.text[slice(*self.tag)][:80]}", hint, *self.tag)

    def block(self, depth: int) -> str | If | For | Set:
        if self.word == "raw":
            if end := _END_RAW.search(self.text, self.at):
                return self.text_before(*end.span(), bool(end[1]), bool(end[2]))
            raise SyntaxFault("This block is never closed", "Add {% endraw %}.", *self.tag)
        if self.word == "for":
            return self.loop(depth)
        if self.word == "set":
            return self.assignment(depth)
        if self.word != "if":
            raise self.unexpected()
        branches = []
        while self.word in ("if", "elif"):
            branches.append(
                (self.expression(self.rest), self.body(("elif", "else", "endif"), depth))
            )
        return If(tuple(branches), self.body(("endif",), depth) if self.word == "else" else ())

    def assignment(self, depth: int) -> Set:
        head = _SET.fullmatch(self.text, *self.rest)
        if re.match(r"\w+\s*\|", self.text[slice(*self.rest)]):
            message = "A filter on a 'set' block is not supported"
            raise SyntaxFault(message, "Filter its name where it is used.", *self.tag)
        if not head or ("," in head[1] and head[2] is None):
            hint = "Write 'set name = value', or 'set name' and close the block with 'endset'."
            if re.match(r"\w+\.", self.text[slice(*self.rest)]):
                message = "Setting a field, as of Jinja's 'namespace', is not supported"
                raise SyntaxFault(message, unsupported.NAMESPACE, *self.tag)
            raise SyntaxFault("This 'set' cannot be read", hint, *self.tag)
        value = self.body(("endset",), depth) if head[2] is None else self.expression(head.span(2))
        return Set(_names(head[1]), value)

    def loop(self, depth: int) -> For:
        head = _LOOP.fullmatch(self.text, *self.rest)
        if not head:
            hint = "Write 'for item in list' or 'for key, value in map.items()'."
            raise SyntaxFault("This loop cannot be read", hint, *self.tag)
        names, test = _names(head[2]), None
        source: Expression
        if head[4] and len(names) == 2:
            source = self.expression(head.span(3))
            source = Entries(source, "items", (), head.span(4), start=source.start, end=source.end)
        else:
            source = self.expression((head.start(3), head.end()))
        # With no `else` of its own, an `if` picks items.
        if isinstance(source, Choice) and source.otherwise.start == source.otherwise.end:
            test, source = source.test, source.then
        body = self.body(("else", "endfor"), depth)
        otherwise = self.body(("endfor",), depth) if self.word == "else" else ()
        return For(names, source, test, body, otherwise)


def _names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(","))
