"""lark's parser, loaded from saved tables because making them takes longer than a compile."""

import pickle
from collections.abc import Callable
from functools import cache
from pathlib import Path

from lark import Lark

from realm_grammar.syntax.building import Builder

_GRAMMAR = Path(__file__).with_name("expression.lark")
_TABLES = _GRAMMAR.with_suffix(".tables")


def generate() -> Lark:
    return Lark(_GRAMMAR.read_text("utf-8"), parser="lalr")


@cache
def load(has_escapes: bool = True) -> Lark:
    """The parser makes the nodes as it goes. `Lark.load` would not take the builder for that."""
    saved = pickle.loads(_TABLES.read_bytes())
    load_with: Callable[..., Lark] = Lark._load_from_dict
    return load_with(saved["data"], saved["memo"], transformer=Builder(has_escapes))


if __name__ == "__main__":
    with _TABLES.open("wb") as saved:
        generate().save(saved)
