"""lark's parser, loaded from saved tables because making them takes longer than a compile."""

from functools import cache
from pathlib import Path

from lark import Lark

_GRAMMAR = Path(__file__).with_name("expression.lark")
_TABLES = _GRAMMAR.with_suffix(".tables")


def generate() -> Lark:
    return Lark(_GRAMMAR.read_text("utf-8"), parser="lalr")


@cache
def load() -> Lark:
    with _TABLES.open("rb") as file:
        return Lark.load(file)


if __name__ == "__main__":
    with _TABLES.open("wb") as saved:
        generate().save(saved)
