"""After an edit inside one block of a file, reads again only the entries that it touched."""

import re
from bisect import bisect_left

from realm_grammar.limits import MAX_FILE_VALUES
from realm_grammar.source import Source
from realm_grammar.yaml_syntax.document import Document, Node
from realm_grammar.yaml_syntax.parser import parse_yaml

Entries = dict[str, tuple[Node, Node]]

_AT_THE_MARGIN = re.compile(r"^[^ \n#]", re.MULTILINE)
_OTHER_LINE_ENDS = "\x85\u2028\u2029"


def reparse_yaml(source: Source, earlier: Document, key: str) -> Document:
    """As `parse_yaml`. The other entries under the top-level `key` share `earlier`'s values."""
    root = None if earlier.diagnostics or earlier.has_anchors else _spliced(source, earlier, key)
    return Document(source, root, (), is_spliced=True) if root else parse_yaml(source)


def _spliced(source: Source, earlier: Document, key: str) -> Node | None:
    old, new, root = earlier.source.text, source.text, earlier.root
    top = (root and root.entries) or {}
    if any(end in old or end in new for end in _OTHER_LINE_ENDS):
        return None
    if not (root and key in top and (block := top[key][1]).entries):
        return None
    entries = list(block.entries.items())
    starts = [old.rfind("\n", 0, name.start) + 1 for _, (name, _) in entries]
    indent = old[starts[0] : entries[0][1][0].start]
    if not indent or indent.strip(" ") or block.start != starts[0] + len(indent):
        return None
    after = _AT_THE_MARGIN.search(old, starts[-1])
    starts.append(after.start() if after else len(old))
    first = bisect_left(starts, True, key=lambda at: not new.startswith(old[:at])) - 1
    first = min(first, len(entries) - 1)
    last = bisect_left(starts, True, first + 1, key=lambda at: new.endswith(old[at:]))
    if first < 0 or last == len(starts):
        return None
    growth, head = len(new) - len(old), f"{key}:\n"
    text = new[starts[first] : max(0, starts[last] + growth)]
    if not _is_whole_entries(text, indent):
        return None
    part = parse_yaml(Source(source.path, head + text))
    read = part.root and part.root.entry(key)
    if part.diagnostics or part.has_anchors or not (read and read[1].entries):
        return None
    pieces = (
        dict(entries[:first]),
        _all_moved(read[1].entries, starts[first] - len(head)),
        _all_moved(dict(entries[last:]), growth),
    )
    joined = _map(block, pieces[0] | pieces[1] | pieces[2], growth)
    if len(joined.value) < sum(map(len, pieces)):
        return None
    later = _all_moved({k: it for k, it in top.items() if it[0].start > block.start}, growth)
    whole = _map(root, top | later | {key: (top[key][0], joined)}, growth)
    return whole if 2 * whole.weight < MAX_FILE_VALUES else None


def _is_whole_entries(text: str, indent: str) -> bool:
    """Whether it reads the same alone as it does between its neighbours."""
    begins = re.match(rf"{indent}[\w\"']", text)
    return bool(begins and text.endswith("\n") and not _AT_THE_MARGIN.search(text))


def _map(was: Node, entries: Entries, growth: int) -> Node:
    value = {name: node.value for name, (_, node) in entries.items()}
    weight = 1 + sum(node.weight for _, node in entries.values())
    height = 1 + max(node.height for _, node in entries.values())
    return Node(value, was.start, was.end + growth, None, entries, None, weight, height)


def _all_moved(entries: Entries, by: int) -> Entries:
    return {name: (_moved(key, by), _moved(node, by)) for name, (key, node) in entries.items()}


def _moved(node: Node, by: int) -> Node:
    entries = node.entries and _all_moved(node.entries, by)
    items = node.items and [_moved(item, by) for item in node.items]
    start, end = node.start + by, node.end + by
    return Node(node.value, start, end, node.style, entries, items, node.weight, node.height)
