"""Parses a condition.

either:  both ("or" both)*
both:    test ("and" test)*
test:    "not" test | "(" either ")" | operand [COMPARE right | SEARCH (right | list)
         | ["not"] "in" (PATH | list)]
operand: PATH | "len(" PATH ")" | "host(" PATH ")"
right:   STRING | WORD | "len(" PATH ")" | "host(" PATH ")"
list:    "[" [(STRING | ITEM) ("," (STRING | ITEM))*] "]"
"""

import re
from collections.abc import Callable, Iterator, Sequence

from realm_grammar import expressions as ex
from realm_grammar import scanner as sc
from realm_grammar.spelling import nearest, suggest
from realm_grammar.yaml_syntax.scalars import plain_value

_PATH = re.compile(r"[\w$-]+(?:\.[\w$-]+)*")
_NEGATION = re.compile(r"not(?!\.?[\w$-])")
_FUNCTION = re.compile(r"(len|host)\(")
_COMPARE = re.compile(r"[=!<>]=|[<>]")
_SEARCH = re.compile(rf"(?:{'|'.join(ex.SEARCHES)})\b")
_WORD = re.compile(r"""[^\s()'"=<>!&|\[{][^\s()"=<>&|]*( +(?!(and|or|AND|OR)\b)[^\s()"=<>!&|]+)*""")
_ITEM = re.compile(r"""[^\s'",\[\]][^\s",\[\]]*( +[^\s",\[\]]+)*""")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_DOTTED = re.compile(r"[\w$-]+(\.[\w$-]+)+")
_CONSTANTS = {"true": True, "false": False, "null": None}
_HINTS = {
    "&": "Write 'and'.",
    "|": "Write 'or'. Conditions have no filters.",
    "!": "Write 'not', or '!='.",
    "=": "Compare with '==' or '!='.",
    "{": "A condition is not a template: leave out the braces.",
    "[": "Index a list with a dot, as in 'step.items.0', and test membership with 'in [a, b]'.",
    "'": "Close the quotes.",
    '"': "Close the quotes.",
    **dict.fromkeys("+-*/%", "Conditions have no arithmetic: do it in an earlier step."),
    "A": "Write 'and' in lower case.",
    "O": "Write 'or' in lower case.",
}
_HINT = "Write a path, an operator and a value, as in \"review.verdict == 'pass'\"."


def parse_condition(text: str, names_data: Callable[[ex.Path], bool]) -> ex.Expression:
    """`names_data` says whether unquoted text on the right is a path. Raises SyntaxFault."""
    ex.check_length(0, len(text))
    try:
        return tree_of(text, names_data)
    except ex.SyntaxFault as fault:
        _advise(fault, text)
        raise


def tree_of(text: str, names_data: Callable[[ex.Path], bool]) -> ex.Expression:
    """Of any length, as a plan may spell a condition out longer than it was written."""
    return ex.check_depth(_settled(_parsed(text), text, names_data))


def _advise(fault: ex.SyntaxFault, text: str) -> None:
    """If its only faults are habits from elsewhere."""
    from realm_grammar.condition_habits import respelt

    mended, advice = respelt(text)
    try:
        _parsed(mended)
    except ex.SyntaxFault:
        return
    if advice:
        fault.hint, fault.should_read = f"{' '.join(advice)} It should read: {mended}", mended


@sc.parsing_once
def _parsed(text: str) -> ex.Expression:
    parser = _Parser(text, 0, len(text))
    try:
        return parser.whole(parser.either)
    except sc.Unexpected as error:
        at = error.at
    if not (found := re.match(r"\w{1,40}|(.)\1{0,39}", text[at:], re.S)):
        raise ex.SyntaxFault("it is incomplete", _HINT, 0, len(text))
    guess = None if found[0] in ex.SEARCHES else nearest(found[0], ex.SEARCHES)
    hint = suggest(guess, _HINTS.get(text[at], _HINT))
    shown = f"'{found[0]}'" if found[0].isprintable() else f"character U+{ord(text[at]):04X}"
    raise ex.SyntaxFault(f"unexpected {shown}", hint, at, at + found.end())


class _Parser(sc.Scanner):
    def either(self) -> ex.Expression:
        parts = [self._both()]
        while self.take(sc.OR):
            parts.append(self._both())
        return _chain("or", parts)

    def _both(self) -> ex.Expression:
        parts = [self._test()]
        while self.take(sc.AND):
            parts.append(self._test())
        return _chain("and", parts)

    def _test(self) -> ex.Expression:
        nots = list(iter(lambda: self.take(_NEGATION), None))
        if self.enter(sc.OPEN):
            inner = self.either()
            self.leave(sc.CLOSE)
            return sc.negated(nots, inner)
        return sc.negated(nots, self._compared(self._function() or self._path()))

    def _compared(self, left: ex.Expression) -> ex.Expression:
        if sign := self.take(_COMPARE):
            return sc.binary(sign[0], left, self._function() or self._value(_WORD))
        if word := self.take(_SEARCH):
            return sc.binary(word[0], left, self._list() or self._function() or self._value(_WORD))
        if self.take(sc.NOT):
            self.need(sc.IN)
            return sc.binary("not in", left, self._list() or self._path())
        return sc.binary("in", left, self._list() or self._path()) if self.take(sc.IN) else left

    def _path(self) -> ex.Path:
        token = self.need(_PATH)
        return ex.dotted_path(token[0], token.start())

    def _function(self) -> ex.Expression | None:
        if not (name := self.take(_FUNCTION)):
            return None
        path, kind = self._path(), ex.Length if name[1] == "len" else ex.Host
        self.need(sc.CLOSE)
        return kind(path, start=name.start(), end=path.end + 1)

    def _list(self) -> ex.Expression | None:
        if not (opening := self.enter(sc.OPEN_LIST)):
            return None
        items = [] if self.peek(sc.CLOSE_LIST) else [self._value(_ITEM)]
        while items and self.take(sc.COMMA):
            items.append(self._value(_ITEM))
        return ex.ListOf(tuple(items), start=opening.start(), end=self.leave(sc.CLOSE_LIST).end())

    def _value(self, unquoted: re.Pattern[str]) -> ex.Expression:
        if token := self.take(sc.STRING):
            return ex.Literal(token[0][1:-1], start=token.start(), end=token.end())
        token = self.need(unquoted)
        word, (start, end) = token[0], token.span()
        if _NUMBER.fullmatch(word):
            return _number(word, start, end)
        if _DOTTED.fullmatch(word):
            return ex.dotted_path(word, start)
        return ex.Literal(_CONSTANTS.get(word, word), start=start, end=end)


def operands_of(node: ex.Expression, operator: str) -> Iterator[ex.Expression]:
    if isinstance(node, ex.Binary) and node.operator == operator:
        yield from operands_of(node.left, operator)
        yield from operands_of(node.right, operator)
    else:
        yield node


def _chain(operator: str, operands: Sequence[ex.Expression]) -> ex.Expression:
    """A balanced tree, so that a long run of `and` or `or` is not a deep one."""
    if len(operands) == 1:
        return operands[0]
    half = (len(operands) + 1) // 2
    left, right = _chain(operator, operands[:half]), _chain(operator, operands[half:])
    return sc.binary(operator, left, right)


def _number(text: str, start: int, end: int) -> ex.Literal:
    try:
        number = plain_value(text)
    except ValueError:
        hint = "Put it in quotes if it is text."
        raise ex.SyntaxFault("the number is too large", hint, start, end) from None
    return ex.Literal(int(number) if number % 1 == 0 else number, start=start, end=end)


def _settled(
    node: ex.Expression, text: str, names_data: Callable[[ex.Path], bool]
) -> ex.Expression:
    """Drop needless grouping, and read a dotted word as text unless it names data."""
    span = {"start": node.start, "end": node.end}

    def word(side: ex.Expression) -> ex.Expression:
        if isinstance(side, ex.Path) and not names_data(side):
            return ex.Literal(text[side.start : side.end], start=side.start, end=side.end)
        return side

    match node:
        case ex.Not(operand):
            return ex.Not(_settled(operand, text, names_data), **span)
        case ex.Binary("and" | "or" as operator):
            parts = [_settled(part, text, names_data) for part in operands_of(node, operator)]
            return _chain(operator, parts)
        case ex.Binary(operator, left, ex.ListOf(items, start=start, end=end)):
            listed = ex.ListOf(tuple(map(word, items)), start=start, end=end)
            return ex.Binary(operator, left, listed, **span)
        case ex.Binary(operator, left, ex.Path() as right) if operator not in ex.MEMBERSHIPS:
            return ex.Binary(operator, left, word(right), **span)
    return node
