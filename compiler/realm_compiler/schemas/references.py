"""Where a schema's references lead, whether by pointer, anchor or address."""

from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import quote, unquote, urljoin

from realm_compiler.schemas.dialect import Path, target, walk
from realm_grammar.values import Json, JsonObject, thaw


class Outline(NamedTuple):
    nodes: dict[Path, JsonObject]
    """Every schema, also those that only a reference leads to."""
    links: dict[Path, Path]
    """From each schema whose `$ref` leads somewhere, to that place."""


def outline(root: JsonObject) -> Outline:
    nodes, links = dict(walk(root)), {}
    pending = [path for path, node in nodes.items() if "$ref" in node]
    bases, named = _names(nodes) if pending else ({}, {})
    for path in pending:
        ref = nodes[path]["$ref"]
        if not isinstance(ref, str):
            continue
        address, _, fragment = ref.partition("#")
        address = _joined(_nearest(bases, path), address)
        is_pointer = fragment[:1] in ("", "/")
        start = named.get((address, "" if is_pointer else unquote(fragment)))
        found = _followed(root, start, fragment if is_pointer else "")
        if found is None and ref.startswith("#/"):
            # Generators give parts a name, yet go on pointing from the root.
            found = _followed(root, (), fragment)
        if found is None:
            continue
        links[path] = found
        if found not in nodes and isinstance(inner := at(root, found), dict):
            more = {place: node for place, node in walk(inner, found) if place not in nodes}
            nodes |= more
            pending += (place for place, node in more.items() if "$ref" in node)
    return Outline(nodes, links)


def at(root: Json, path: Path) -> Json:
    for step in path:
        root = root[step]
    return root


def pointer(path: Path) -> str:
    steps = (str(step).replace("~", "~0").replace("/", "~1") for step in path)
    return "#" + "".join("/" + quote(step, safe="~$:@!&'()*+,;=") for step in steps)


def places(value: Json, path: Path = ()) -> Iterator[tuple[int, Path]]:
    """The identity and place of each map in a value."""
    if isinstance(value, dict):
        yield id(value), path
    if isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places(inner, (*path, step))


def standalone(root: Json, node: Json) -> Json:
    """One part of a standard schema, with copies of what it refers to."""
    if not isinstance(node, dict) or node is root:
        return node
    names: dict[str, str] = {}
    copies = [thaw(node)]
    for copy in copies:
        for _, inner in walk(copy) if isinstance(copy, dict) else ():
            if (found := target(root, inner.get("$ref"))) is not None:
                if inner["$ref"] not in names:
                    names[inner["$ref"]] = f"#/$defs/{len(copies)}"
                    copies.append(thaw(found))
                inner["$ref"] = names[inner["$ref"]]
    return {"$ref": "#/$defs/0", "$defs": {str(n): copy for n, copy in enumerate(copies)}}


def _names(nodes: dict[Path, JsonObject]) -> tuple[dict[Path, str], dict[tuple[str, str], Path]]:
    bases: dict[Path, str] = {(): ""}
    named: dict[tuple[str, str], Path] = {("", ""): ()}
    for path, node in nodes.items():
        own = node.get("$id", node.get("id"))
        address, _, anchor = own.partition("#") if isinstance(own, str) else ("", "", "")
        if address:
            bases[path] = _joined(_nearest(bases, path), address)
            named.setdefault((bases[path], ""), path)
        for name in (anchor, node.get("$anchor"), node.get("$dynamicAnchor")):
            if name and isinstance(name, str):
                named.setdefault((_nearest(bases, path), name), path)
    return bases, named


def _nearest(bases: dict[Path, str], path: Path) -> str:
    while path not in bases:
        path = path[:-1]
    return bases[path]


def _joined(base: str, address: str) -> str:
    try:
        return urljoin(base, address)
    except ValueError:
        return address


def _followed(root: Json, path: Path | None, fragment: str) -> Path | None:
    if path is None:
        return None
    node = at(root, path)
    for part in unquote(fragment).split("/")[1:]:
        step: str | int = part.replace("~1", "/").replace("~0", "~")
        if isinstance(node, list) and part in map(str, range(len(node))):
            step = int(part)
        elif not (isinstance(node, dict) and step in node):
            return None
        node, path = node[step], (*path, step)
    return path if isinstance(node, dict | bool) else None
