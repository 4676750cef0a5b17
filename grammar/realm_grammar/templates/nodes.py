"""The expressions that templates have and conditions do not."""

from realm_grammar.expressions import Expression, Path
from realm_grammar.records import record


@record
class Indexed(Path):
    """A path that ends as `name[0]` does, and so may mean a character."""

    @property
    def owner(self) -> Path:
        return Path(self.segments[:-1], self.spans[:-1], start=self.start, end=self.end)


@record
class Index(Expression):
    operand: Expression
    key: Expression


@record
class MapOf(Expression):
    keys: tuple[Expression, ...]
    values: tuple[Expression, ...]


@record
class Is(Expression):
    operand: Expression
    test: str
    arguments: tuple[Expression, ...]


@record
class Filter(Expression):
    operand: Expression
    name: str
    arguments: tuple[Expression, ...]
    name_span: tuple[int, int]
    keywords: tuple[str, ...] = ()
    """The names of the last arguments."""


@record
class Operation(Filter):
    """Arithmetic, a slice or `range`: applied, limited and hidden as a filter is."""


@record
class Entries(Filter):
    """The `.items()` of `for key, value in map.items()`."""
