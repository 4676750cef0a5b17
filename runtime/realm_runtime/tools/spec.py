"""A tool as a model is offered it."""

from dataclasses import dataclass

from realm_grammar.values import JsonObject


@dataclass(frozen=True, slots=True)
class ToolSpec:
    name: str
    """The name that the model sees: at most 64 letters, digits, `_` and `-`."""
    label: str
    """The name that people see: `server:tool`."""
    description: str
    input_schema: JsonObject
    read_only: bool = False
    """Its server says that it changes nothing."""
    non_destructive: bool = False
    """Its server says that it is read-only, or that it only adds."""
    hidden: tuple[str, ...] = ()
    """The names of the secrets that were taken out of its description and schema."""
    instructions: str = ""
    """What its server says of how to use its tools."""
    idempotent: bool = False
    """Its server says that the same call twice has the effect of one."""
