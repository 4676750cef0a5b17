"""The nodes of an expression, and how values are looked up and compared."""

import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import cached_property
from typing import Final, TypeAlias, TypeGuard

from realm_grammar.limits import MAX_DEPTH, MAX_EXPRESSION_CHARS
from realm_grammar.locations import is_under
from realm_grammar.values import Json

MISSING: Final = object()
_INDEX = re.compile(r"[0-9]{1,18}")
CONSTANTS = {"true": True, "false": False, "none": None, "null": None}
SEARCHES = ("contains", "starts_with", "ends_with", "under", "subset_of")
MEMBERSHIPS = ("in", "not in")
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class SyntaxFault(Exception):
    """A mistake in a template or condition, at offsets into its text."""

    def __init__(
        self, message: str, hint: str, start: int, end: int, did_you_mean: str | None = None
    ) -> None:
        super().__init__(message)
        self.message, self.hint, self.did_you_mean = message, hint, did_you_mean
        self.start, self.end = start, end


@dataclass(frozen=True)
class Expression:
    _: KW_ONLY
    start: int
    end: int

    @cached_property
    def children(self) -> tuple["Expression", ...]:
        """The expressions among its fields, in their order."""
        values = (getattr(self, field.name) for field in fields(self))
        parts = (part for each in values for part in (each if isinstance(each, tuple) else (each,)))
        return tuple(part for part in parts if isinstance(part, Expression))


@dataclass(frozen=True)
class Path(Expression):
    segments: tuple[str, ...]
    spans: tuple[tuple[int, int], ...]
    children = ()


@dataclass(frozen=True)
class Literal(Expression):
    value: Json
    children = ()


@dataclass(frozen=True)
class ListOf(Expression):
    items: tuple[Expression, ...]


@dataclass(frozen=True)
class Binary(Expression):
    """A comparison, `in`, `not in`, `and`, `or` or `~`."""

    operator: str
    left: Expression
    right: Expression

    @property
    def children(self) -> tuple[Expression, ...]:
        return self.left, self.right


@dataclass(frozen=True)
class Not(Expression):
    operand: Expression


@dataclass(frozen=True)
class Indexed(Path):
    """A path that ends as `name[0]` does, and so may mean a character."""

    @property
    def owner(self) -> Path:
        return Path(self.segments[:-1], self.spans[:-1], start=self.start, end=self.end)


@dataclass(frozen=True)
class Index(Expression):
    operand: Expression
    key: Expression


@dataclass(frozen=True)
class MapOf(Expression):
    keys: tuple[Expression, ...]
    values: tuple[Expression, ...]


@dataclass(frozen=True)
class Is(Expression):
    operand: Expression
    test: str
    arguments: tuple[Expression, ...]


@dataclass(frozen=True)
class Filter(Expression):
    operand: Expression
    name: str
    arguments: tuple[Expression, ...]
    name_span: tuple[int, int]
    keywords: tuple[str, ...] = ()
    """The names of the last arguments."""


@dataclass(frozen=True)
class Operation(Filter):
    """Arithmetic, a slice or `range`: applied, limited and hidden as a filter is."""


@dataclass(frozen=True)
class Entries(Filter):
    """The `.items()` of `for key, value in map.items()`."""


@dataclass(frozen=True)
class Choice(Expression):
    test: Expression
    then: Expression
    otherwise: Expression


class Group(list[Json]):
    """A pair that `groupby` makes, whose parts have names too."""

    NAMES = ("grouper", "list")


class Environment:
    """Data that looks a whole path up at once."""

    def at(self, segments: Sequence[str]) -> Json:
        """Give the value at the path, or MISSING."""
        raise NotImplementedError


Data: TypeAlias = Mapping[str, Json] | Environment


class DottedNames(dict[str, Json], Environment):
    """A map whose keys hold dots, so that all the rest of a path is one key."""

    def at(self, segments: Sequence[str]) -> Json:
        return self.get(".".join(segments), MISSING)


def dotted_path(text: str, start: int = 0) -> Path:
    segments, spans, at = text.split("."), [], start
    for segment in segments:
        spans.append((at, at + len(segment)))
        at += len(segment) + 1
    return Path(tuple(segments), tuple(spans), start=start, end=start + len(text))


def check_length(start: int, end: int) -> None:
    if end - start > MAX_EXPRESSION_CHARS:
        message = f"an expression is longer than the limit of {MAX_EXPRESSION_CHARS:,} characters"
        raise SyntaxFault(message, "Shorten it.", start, start + 1)


def check_depth(root: Expression) -> Expression:
    """Raises SyntaxFault for a tree too deep to walk by recursion."""
    if root.end - root.start < MAX_DEPTH // 2:  # A level takes at least one character.
        return root
    level = [root]
    for _ in range(MAX_DEPTH):
        if not (level := [child for parent in level for child in parent.children]):
            return root
    message = f"it is nested deeper than the limit of {MAX_DEPTH} levels"
    raise SyntaxFault(message, "Simplify it.", root.start, root.end)


def paths_in(node: Expression) -> Iterator[Path]:
    waiting = [node]
    while waiting:
        if isinstance(node := waiting.pop(), Path):
            yield node
        else:
            waiting += node.children[::-1]


def rewritten(node: Expression, rewrite: Callable[[Expression], Expression]) -> Expression:
    """The tree with `rewrite` applied to each node, from the leaves up."""

    def part(value: Json) -> Json:
        if isinstance(value, tuple):
            return tuple(map(part, value))
        return rewritten(value, rewrite) if isinstance(value, Expression) else value

    if node.children:
        node = replace(node, **{each.name: part(getattr(node, each.name)) for each in fields(node)})
    return rewrite(node)


def operands_of(node: Expression, operator: str) -> Iterator[Expression]:
    if isinstance(node, Binary) and node.operator == operator:
        yield from operands_of(node.left, operator)
        yield from operands_of(node.right, operator)
    else:
        yield node


def is_comparison(node: Expression) -> TypeGuard[Binary]:
    return isinstance(node, Binary) and node.operator not in ("and", "or", "~")


def is_null_test(node: Binary) -> bool:
    """Whether it compares with `null`, alone or in a list."""
    others = node.right.items if isinstance(node.right, ListOf) else (node.right,)
    return any(isinstance(other, Literal) and other.value is None for other in others)


def lookup(data: Json, segments: Sequence[str]) -> Json:
    """The value at a path, or MISSING. Segments are keys and indexes, never attributes."""
    for position, key in enumerate(segments):
        if isinstance(data, Environment):
            return data.at(segments[position:])
        if isinstance(data, Mapping):
            data = data.get(key, MISSING)
        elif isinstance(data, Group) and key in Group.NAMES:
            data = data[Group.NAMES.index(key)]
        elif isinstance(data, list | tuple) and _INDEX.fullmatch(key):
            data = data[int(key)] if int(key) < len(data) else MISSING
        else:
            return MISSING
    return data


def item_at(data: Json, key: Json) -> Json:
    """As `lookup`, for a key that is a value. A negative number counts from a list's end."""
    if json_type(key) == "number" and not key % 1:
        key = str(int(key) + (len(data) if key < 0 and isinstance(data, list | tuple) else 0))
    return lookup(data, (key,)) if isinstance(key, str) else MISSING


def json_type(value: Json) -> str:
    if value is None or value is MISSING:
        return "null"
    if isinstance(value, bool):
        return "boolean"
    if isinstance(value, int | float):
        return "number"
    if isinstance(value, str):
        return "string"
    return "object" if isinstance(value, Mapping) else "array"


def truthy(value: Json) -> bool:
    """False for false, 0, null and missing, and for empty text, lists and maps."""
    return value is not MISSING and bool(value)


def _same(left: Json, right: Json) -> bool:
    """Equality in which `true` is not 1, at any depth."""
    kind = json_type(left)
    if kind != json_type(right):
        return False
    if kind == "array":
        return len(left) == len(right) and all(map(_same, left, right))
    if kind == "object":
        return left.keys() == right.keys() and all(_same(left[key], right[key]) for key in left)
    return kind == "null" or bool(left == right)


def _finds(op: str, within: Json, sought: Json) -> bool:
    if op == "contains":
        return compare("in", sought, within) and sought is not MISSING
    if not (isinstance(within, str) and isinstance(sought, str)):
        return False
    if op == "under":
        return bool(is_under(within, sought))
    return within.startswith(sought) if op == "starts_with" else within.endswith(sought)


def compare(op: str, left: Json, right: Json) -> bool:
    """Compare type-strictly. A missing value equals null and nothing else."""
    if op in ("!=", "not in"):
        return not compare("==" if op == "!=" else "in", left, right)
    kinds = json_type(left), json_type(right)
    if op in _ORDERINGS:
        return kinds == ("number", "number") and bool(_ORDERINGS[op](left, right))
    if op == "subset_of":
        return kinds == ("array", "array") and all(compare("in", item, right) for item in left)
    if op in SEARCHES:
        return any(_finds(op, left, each) for each in (right if kinds[1] == "array" else [right]))
    if op == "==":
        return _same(left, right) and not (left is MISSING and right is MISSING)
    if kinds[1] == "array":
        # Python's equality is looser than ours and far quicker, so it narrows the search first.
        return any(compare("==", left, item) for item in right if item == left or item is None)
    return kinds[0] == "string" and kinds[1] in ("string", "object") and left in right
