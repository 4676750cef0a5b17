"""Parses the expression inside a tag. From the loosest binding to the tightest, it has:

`a if b else c`; `or`; `and`; `not`; one comparison, `in` or `is`; `+` and `-`; `~`; `*`, `/`, `//`
and `%`; one `**`; filters; a sign; and `.field`, `[index]`, `[slice]` and `(call)`.
"""

import re
from collections.abc import Iterator

from realm_grammar import expressions as ex
from realm_grammar import scanner as sc
from realm_grammar.templates import building as build
from realm_grammar.templates.nodes import Index, MapOf, Operation

_PATH = re.compile(r"""[\w$][\w$-]*(?:\.[\w$-]+|\[(?:\d+|'[^']*'|"[^"]*")\])*""")
_BARE = re.compile(r"""(?!['"])(?:[^\s,|()]|\([^\s,|()]*\))+""")
_NAME, _FIELD = re.compile(r"\w+"), re.compile(r"\.[\w$-]+")
_KEYWORD = re.compile(r"([a-zA-Z_]\w*)\s*=(?!=)")
_COMPARE = re.compile(r"[=!<>]=|[<>]|in|(?:contains|starts_with|ends_with)\b")
_IF, _ELSE, _IS, _COLON, _MINUS = map(re.compile, ("if", "else", "is", ":", "-"))
_PIPE, _POWER, _OPEN_MAP, _CLOSE_MAP = map(re.compile, (r"\|", r"\*\*", r"\{", r"\}"))
_SIGN = re.compile(r"//|[-+~/%]|\*(?!\*)")
_TIGHTNESS = {"+": 1, "-": 1, "~": 2, "*": 3, "/": 3, "//": 3, "%": 3}
_OPERAND = re.compile(r"""['"(\[{]""")
_AFTER_A_TEST = ("and", "or", "if", "else")
_HINTS = {
    "**": "Jinja and Python read 'a ** b ** c' differently. Add parentheses.",
    **dict.fromkeys(("<", "<=", ">", ">="), "Comparisons cannot be chained. Join two with 'and'."),
    "recursive": "Jinja's recursive loops are not supported.",
    "for": "There are no comprehensions. Use 'map' and 'select'.",
}
_HINT = "Write a path with optional filters; put literal braces in {% raw %}...{% endraw %}."


def parse_expression(text: str, start: int, end: int) -> ex.Expression:
    """Parse text[start:end], with offsets into the whole text."""
    ex.check_length(start, end)
    parser = _Parser(text, start, end)
    try:
        # Most tags hold only a path.
        if (path := parser.peek(_PATH)) and not text[path.end() : end].strip() and path[0] != "not":
            return build.path(path)
        return parser.whole(parser.choice)
    except sc.Unexpected as error:
        at = error.at
    if at == end:
        raise ex.SyntaxFault("The expression is incomplete", _HINT, start, end)
    tokens = (_POWER, _KEYWORD, _PATH, _COMPARE, sc.STRING, _BARE)
    found = next((token[0] for token in map(parser.peek, tokens) if token), text[at])[:40]
    message = f"Unexpected '{found}' in a template"
    raise ex.SyntaxFault(message, _HINTS.get(found, _HINT), at, at + len(found))


class _Parser(sc.Scanner):
    def choice(self) -> ex.Expression:
        then = self._either()
        if not self.take(_IF):
            return then
        test = self._either()
        other = self.choice() if self.take(_ELSE) else ex.Literal("", start=test.end, end=test.end)
        return ex.Choice(test, then, other, start=then.start, end=other.end)

    def _either(self) -> ex.Expression:
        either, both = None, self._test()
        while word := self.take(sc.AND) or self.take(sc.OR):
            if word[0] == "and":
                both = sc.binary("and", both, self._test())
            else:
                either, both = sc.binary("or", either, both) if either else both, self._test()
        return sc.binary("or", either, both) if either else both

    def _test(self) -> ex.Expression:
        nots = list(iter(lambda: self._take_not(_PATH), None))
        node = self._sum()
        if sign := self.take(_COMPARE):
            node = sc.binary(sign[0], node, self._sum())
        elif self.take(sc.NOT):
            self.need(sc.IN)
            node = sc.binary("not in", node, self._sum())
        elif self.take(_IS):
            is_negated, name, word = self._take_not(_NAME), self.need(_NAME), self.peek(_PATH)
            has_argument = word[0] not in _AFTER_A_TEST if word else self.peek(_OPERAND)
            node = build.test(node, name, self._postfix(self._atom()) if has_argument else None)
            node = ex.Not(node, start=node.start, end=node.end) if is_negated else node
        return sc.negated(nots, node)

    def _take_not(self, name: re.Pattern[str]) -> sc.Token | None:
        """Unless it only begins a name."""
        return self.take(name) if (word := self.peek(name)) and word[0] == "not" else None

    def _sum(self, looser: int = 0) -> ex.Expression:
        node = self._piped()
        if power := self.take(_POWER):
            node = build.arithmetic(power, node, self._piped())
        while (sign := self.peek(_SIGN)) and _TIGHTNESS[sign[0]] > looser:
            self.take(_SIGN)
            right = self._sum(_TIGHTNESS[sign[0]])
            is_join = sign[0] == "~"
            node = sc.binary("~", node, right) if is_join else build.arithmetic(sign, node, right)
        return node

    def _piped(self) -> ex.Expression:
        signs = list(iter(lambda: self.take(_MINUS), None))
        node = self._postfix(self._atom())
        for sign in reversed(signs):
            node = build.minus(sign, node)
        while self.take(_PIPE):
            name = self.need(_NAME)
            given = self._arguments() or self._words() or build.Arguments((), (), name.end())
            node = build.filtered(node, name, given)
        return node

    def _words(self) -> build.Arguments | None:
        """As in `truncate: 40, …`."""
        words: list[ex.Expression] = []
        while self.take(sc.COMMA if words else _COLON):
            quoted = self.take(sc.STRING)
            words.append(build.string(quoted) if quoted else build.bare(self.need(_BARE)))
        return build.Arguments(tuple(words), (), words[-1].end) if words else None

    def _arguments(self) -> build.Arguments | None:
        if not self.enter(sc.OPEN):
            return None
        values, keywords = [], []
        for _ in self._until(sc.CLOSE):
            keyword = self.take(_KEYWORD)
            values.append(value := self.choice())
            if keyword:
                keywords.append(keyword[1])
            elif keywords:
                message = "An argument without a name follows one with a name"
                raise ex.SyntaxFault(message, "Put it first, or name it.", value.start, value.end)
        return build.Arguments(tuple(values), tuple(keywords), self.leave(sc.CLOSE).end())

    def _until(self, closing: re.Pattern[str]) -> Iterator[None]:
        """Once for each item of a list, which may end in a comma."""
        while not self.peek(closing):
            yield
            if not self.take(sc.COMMA):
                return

    def _postfix(self, node: ex.Expression) -> ex.Expression:
        while True:
            if field := self.take(_FIELD):
                key = ex.Literal(field[0][1:], start=field.start() + 1, end=field.end())
                node = Index(node, key, start=node.start, end=field.end())
            elif opening := self.enter(sc.OPEN_LIST):
                node = self._subscript(node, opening)
            elif given := self._arguments():
                node = build.call(node, given)
            else:
                return node

    def _subscript(self, node: ex.Expression, opening: sc.Token) -> ex.Expression:
        parts = [None if self.peek(_COLON) else self.choice()]
        while len(parts) < 3 and self.take(_COLON):
            parts.append(None if self.peek(_COLON) or self.peek(sc.CLOSE_LIST) else self.choice())
        start, end = node.start, self.leave(sc.CLOSE_LIST).end()
        if len(parts) == 1 and parts[0]:
            return Index(node, parts[0], start=start, end=end)
        bounds = tuple(
            each or ex.Literal(None, start=start, end=end) for each in (*parts, None)[:3]
        )
        return Operation(node, "[:]", bounds, (opening.start(), end), start=start, end=end)

    def _atom(self) -> ex.Expression:
        if token := self.take(_PATH):
            return build.path(token)
        if token := self.take(sc.STRING):
            return build.string(token)
        if token := self.enter(sc.OPEN_LIST):
            items = tuple([self.choice() for _ in self._until(sc.CLOSE_LIST)])
            return ex.ListOf(items, start=token.start(), end=self.leave(sc.CLOSE_LIST).end())
        if token := self.enter(_OPEN_MAP):
            pairs = [(self.choice(), self._value()) for _ in self._until(_CLOSE_MAP)]
            keys, values = (tuple(pair[n] for pair in pairs) for n in (0, 1))
            return MapOf(keys, values, start=token.start(), end=self.leave(_CLOSE_MAP).end())
        if not self.enter(sc.OPEN):
            self.fail()
        first, is_list = self.choice(), self.take(sc.COMMA)
        rest = [self.choice() for _ in self._until(sc.CLOSE)] if is_list else []
        end = self.leave(sc.CLOSE).end()
        return ex.ListOf((first, *rest), start=first.start, end=end) if is_list else first

    def _value(self) -> ex.Expression:
        self.need(_COLON)
        return self.choice()
