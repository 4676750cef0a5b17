"""What completion offers, and a type in an author's words."""

from typing import NamedTuple

from lsprotocol.types import CompletionItemKind

from realm_compiler.schemas.types import ANY, Type
from realm_grammar.values import compact

_MOST_NAMED = 20


class Offer(NamedTuple):
    label: str
    kind: CompletionItemKind
    detail: str = ""
    text: str | None = None
    """What is inserted, if not the label."""


def described(type: Type, is_element: bool = False) -> str:
    if values := type.values:
        return f"{type}: one of {', '.join(map(compact, values[:_MOST_NAMED]))}"
    if type.kinds == ANY.kinds:
        return "any value"
    if type.kinds == {"array"} and not is_element:
        return f"a list; each element is {described(type.element, is_element=True)}"
    names = type.names[:_MOST_NAMED] + (["…"] if len(type.names) > _MOST_NAMED else [])
    return f"{type} with {', '.join(names)}" if names else str(type)
