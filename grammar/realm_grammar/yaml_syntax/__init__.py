"""YAML text to plain JSON values that remember where they were written."""

from realm_grammar.yaml_syntax.document import Document
from realm_grammar.yaml_syntax.parser import parse_yaml

__all__ = ["Document", "parse_yaml"]
