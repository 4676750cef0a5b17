"""The expressions that templates have and conditions do not."""

from dataclasses import dataclass

from realm_grammar.expressions import Expression, Path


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
