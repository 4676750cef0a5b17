"""A workflow's steps, groups and templates as symbols."""

from collections.abc import Iterator, Sequence

from lsprotocol import types as lsp

from realm.lsp.positions import Positions
from realm.text.plain import one_line
from realm_grammar.expressions import lookup
from realm_grammar.source import Source
from realm_grammar.yaml_syntax.document import Node


def symbols_in(holder: Node, source: Source, positions: Positions) -> list[lsp.DocumentSymbol]:
    blocks = (entry[1] for key in ("templates", "steps") if (entry := holder.entry(key)))
    symbols = []
    for name, (key, node) in (each for block in blocks for each in (block.entries or {}).items()):
        inner = [] if node.alias else symbols_in(node, source, positions)
        about = lookup(node.value, ["description"])
        end = max(key.end, _end_of(node.alias or node))
        symbols.append(
            lsp.DocumentSymbol(
                one_line(name).strip() or "''",
                lsp.SymbolKind.Namespace if inner else lsp.SymbolKind.Function,
                positions.range_of(source, source.span(key.start, end)),
                positions.range_of(source, source.span(key.start, key.end)),
                detail=one_line(about, 120) if isinstance(about, str) else None,
                children=inner,
            )
        )
    return symbols


def flattened(
    symbols: Sequence[lsp.DocumentSymbol], uri: str, container: str | None = None
) -> Iterator[lsp.SymbolInformation]:
    """This is for an editor that takes no nested symbols."""
    for each in symbols:
        place = lsp.Location(uri, each.range)
        yield lsp.SymbolInformation(place, each.name, each.kind, container_name=container)
        yield from flattened(each.children or (), uri, each.name)


def _end_of(node: Node) -> int:
    """A block's own end is where the next one begins."""
    while inner := node.items or [value for _, value in (node.entries or {}).values()]:
        node = max((each.alias or each for each in inner), key=lambda each: each.end)
    return node.end
