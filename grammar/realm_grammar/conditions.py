"""Conditions: the text of `when`, `preconditions` and `abort_unless`."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from realm_grammar import expressions as ex
from realm_grammar.locations import host_of
from realm_grammar.spelling import nearest, suggest
from realm_grammar.values import Json, compact
from realm_grammar.yaml_syntax.scalars import plain_value

if TYPE_CHECKING:
    from lark import Lark

_GRAMMAR = r"""
?start: both (OR both)*
?both: negation (AND negation)*
?negation: test | NOT negation -> negate | "(" start ")"
?test: operand | operand COMPARE right -> binary
    | operand IN among -> binary | operand NOT IN among -> not_in
    | operand SEARCH (right | list) -> binary
?operand: PATH -> path | length
?right: STRING -> string | WORD -> word | length
?among: PATH -> path | list
list: LSQB (item ("," item)*)? RSQB -> items
?item: STRING -> string | ITEM -> word
length: LEN PATH ")" | HOST PATH ")" -> host
OR: "or"
AND: "and"
NOT: "not"
IN: "in"
LEN.2: "len("
HOST.2: "host("
LSQB: "["
RSQB: "]"
SEARCH: /(contains|starts_with|ends_with|under|subset_of)\b/
COMPARE: /[=!<>]=|[<>]/
PATH: /[\w$-]+(\.[\w$-]+)*/
STRING: /'[^']*'|"[^"]*"/
WORD: /[^\s()'"=<>!&|\[{][^\s()"=<>&|]*( +(?!(and|or|AND|OR)\b)[^\s()"=<>!&|]+)*/
ITEM: /[^\s'",\[\]][^\s",\[\]]*( +[^\s",\[\]]+)*/
%ignore /\s+/
"""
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
        return _parse(text, names_data)
    except ex.SyntaxFault as fault:
        fault.hint = _right_spelling(text) or fault.hint
        raise


def _right_spelling(text: str) -> str | None:
    """A hint for a condition whose only faults are habits from elsewhere."""
    from realm_grammar.condition_habits import respelt

    mended, advice = respelt(text)
    try:
        _parse(mended, lambda _: True)
    except ex.SyntaxFault:
        return None
    return f"{' '.join(advice)} It should read: {mended}" if advice else None


def _parse(text: str, names_data: Callable[[ex.Path], bool]) -> ex.Expression:
    from lark import UnexpectedInput

    from realm_grammar.tree_builder import parse_bounded

    try:
        tree = parse_bounded(_parser(), text)
    except UnexpectedInput as error:
        if getattr(getattr(error, "token", None), "type", "") == "$END":
            raise ex.SyntaxFault("it is incomplete", _HINT, 0, len(text)) from None
        at = error.pos_in_stream or 0
        found = re.match(r"\w{1,40}|(.)\1{0,39}", text[at:], re.S)
        assert found
        guess = None if found[0] in ex.SEARCHES else nearest(found[0], ex.SEARCHES)
        hint = suggest(guess, _HINTS.get(text[at], _HINT))
        shown = f"'{found[0]}'" if found[0].isprintable() else f"character U+{ord(text[at]):04X}"
        raise ex.SyntaxFault(f"unexpected {shown}", hint, at, at + found.end()) from None
    return ex.check_depth(_settled(tree, text, names_data))


@lru_cache(maxsize=4096)
def compiled(canonical_text: str) -> ex.Expression:
    """The tree of a plan's condition, in which all text is quoted."""
    return _parse(canonical_text, lambda _: True)


def canonical(node: ex.Expression) -> str:
    """One spelling for each meaning."""
    match node:
        case ex.Path(segments):
            return ".".join(segments)
        case ex.Literal(str(text)):
            return f'"{text}"' if "'" in text else f"'{text}'"
        case ex.Literal(value):
            return compact(value)
        case ex.ListOf(items):
            return f"[{', '.join(map(canonical, items))}]"
        case ex.Length(operand):
            return f"len({canonical(operand)})"
        case ex.Host(operand):
            return f"host({canonical(operand)})"
        case ex.Not(operand):
            return f"not {_grouped(operand, isinstance(operand, ex.Binary))}"
    assert isinstance(node, ex.Binary)
    sides = (
        _grouped(side, node.operator == "and" and getattr(side, "operator", "") == "or")
        for side in node.children
    )
    return f" {node.operator} ".join(sides)


def conjuncts(node: ex.Expression) -> Iterator[ex.Expression]:
    """The parts that must all hold."""
    return _operands(node, "and")


def holds(node: ex.Expression, data: Mapping[str, Json], missing: list[str]) -> bool:
    """Each path that was compared while missing, other than with null, is added to `missing`."""
    match node:
        case ex.Not(operand):
            return not holds(operand, data, missing)
        case ex.Binary("and", left, right):
            return holds(left, data, missing) and holds(right, data, missing)
        case ex.Binary("or", left, right):
            return holds(left, data, missing) or holds(right, data, missing)
        case ex.Binary(operator):
            sides = [value_of(side, data) for side in node.children]
            if not ex.is_null_test(node):
                found = zip(node.children, sides, strict=True)
                missing += (canonical(side) for side, value in found if value is ex.MISSING)
            return ex.compare(operator, *sides)
    return ex.truthy(value_of(node, data))


def value_of(node: ex.Expression, data: Mapping[str, Json]) -> Json:
    match node:
        case ex.Path(segments):
            return ex.lookup(data, segments)
        case ex.Literal(value):
            return value
        case ex.ListOf(items):
            return [value_of(item, data) for item in items]
        case ex.Length(operand):
            counted = value_of(operand, data)
            return len(counted) if isinstance(counted, str | list | Mapping) else ex.MISSING
        case ex.Host(operand):
            url = value_of(operand, data)
            return (isinstance(url, str) and host_of(url)) or ex.MISSING
    return holds(node, data, [])


def _grouped(node: ex.Expression, needs_parentheses: bool) -> str:
    return f"({canonical(node)})" if needs_parentheses else canonical(node)


def _operands(node: ex.Expression, operator: str) -> Iterator[ex.Expression]:
    if isinstance(node, ex.Binary) and node.operator == operator:
        yield from _operands(node.left, operator)
        yield from _operands(node.right, operator)
    else:
        yield node


def _chain(operator: str, operands: Sequence[ex.Expression]) -> ex.Expression:
    """A balanced tree, so that a long run of `and` or `or` is not a deep one."""
    if len(operands) == 1:
        return operands[0]
    half = (len(operands) + 1) // 2
    left, right = _chain(operator, operands[:half]), _chain(operator, operands[half:])
    return ex.Binary(operator, left, right, start=left.start, end=right.end)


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
            parts = [_settled(part, text, names_data) for part in _operands(node, operator)]
            return _chain(operator, parts)
        case ex.Binary(operator, left, ex.ListOf(items, start=start, end=end)):
            listed = ex.ListOf(tuple(map(word, items)), start=start, end=end)
            return ex.Binary(operator, left, listed, **span)
        case ex.Binary(operator, left, ex.Path() as right) if operator not in ex.MEMBERSHIPS:
            return ex.Binary(operator, left, word(right), **span)
    return node


@cache
def _parser() -> "Lark":
    from lark import Lark, v_args

    from realm_grammar.tree_builder import TreeBuilder, span_of

    @v_args(inline=True)
    class Builder(TreeBuilder):
        def start(self, *parts: Any) -> ex.Expression:
            return _chain("or", parts[::2])

        def both(self, *parts: Any) -> ex.Expression:
            return _chain("and", parts[::2])

        def path(self, token: Any) -> ex.Expression:
            return ex.dotted_path(token, token.start_pos)

        def string(self, token: Any) -> ex.Expression:
            return ex.Literal(token[1:-1], **span_of(token, token))

        def word(self, token: Any) -> ex.Expression:
            if _NUMBER.fullmatch(token):
                return _number(token.value, **span_of(token, token))
            if _DOTTED.fullmatch(token):
                return ex.dotted_path(token, token.start_pos)
            return ex.Literal(_CONSTANTS.get(token, str(token)), **span_of(token, token))

        def length(self, opening: Any, token: Any) -> ex.Expression:
            operand = ex.dotted_path(token, token.start_pos)
            return ex.Length(operand, start=opening.start_pos, end=token.end_pos + 1)

        def host(self, opening: Any, token: Any) -> ex.Expression:
            operand = ex.dotted_path(token, token.start_pos)
            return ex.Host(operand, start=opening.start_pos, end=token.end_pos + 1)

    return Lark(_GRAMMAR, parser="lalr", transformer=Builder())
