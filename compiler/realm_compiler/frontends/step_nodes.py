"""Finds the steps in a workflow's YAML, before anything has been read from them."""

from collections.abc import Iterator

from realm_grammar.diagnostics import KeyPath
from realm_grammar.yaml_syntax.document import Node


def steps_in(holder: Node | None, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Node]]:
    """Those of a workflow as it was written, with those of its groups and templates."""
    for key in ("steps", "templates"):
        block = holder.entry(key) if holder else None
        for name, (_, step) in ((block and block[1].entries) or {}).items():
            yield (*path, key, name), step
            if undo := step.entry("undo"):
                yield (*path, key, name, "undo"), undo[1]
            yield from steps_in(step, (*path, key, name))
