"""The parser's saved tables. If these fail, run `make tables`."""

import pickletools
import re
from pathlib import Path

from realm_grammar.syntax import tables


def described(parser):
    rules = [rule.serialize() for rule in parser.rules]
    terminals = {each.name: (each.pattern.to_regexp(), each.priority) for each in parser.terminals}
    return rules, terminals


def test_the_saved_tables_are_those_of_the_grammar():
    rules, terminals = described(tables.load())
    assert rules and terminals
    assert (rules, terminals) == described(tables.generate())


def test_the_saved_tables_hold_no_path_of_a_machine():
    saved = Path(tables.__file__).with_name("expression.tables").read_bytes()
    texts = [value for _, value, _ in pickletools.genops(saved) if isinstance(value, str)]
    assert "PATH" in texts
    path = re.compile(r"/[\w.-]+/[\w.-]+|\b[A-Za-z]:\\\w|\.lark\b|site-packages")
    assert list(filter(path.search, texts)) == []
