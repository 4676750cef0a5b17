"""Where a schema's references lead, whether by pointer, anchor or address."""

from collections.abc import Callable, Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import count
from typing import NamedTuple
from urllib.parse import quote, unquote, urljoin

from realm_compiler.schemas.dialect import Path, children, walk
from realm_grammar.values import Json, JsonObject, thaw

_DEFINITIONS = ("definitions", "$defs", "components")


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


def target(root: Json, ref: Json) -> Json:
    """Give the schema that a `#/...` reference points at, or None."""
    is_pointer = isinstance(ref, str) and (ref == "#" or ref.startswith("#/"))
    path = _followed(root, (), ref) if is_pointer else None
    return None if path is None else at(root, path)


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
    """Give one part of a standard schema, with copies of what it refers to."""
    if not isinstance(node, dict) or node is root:
        return node
    copy = thaw(node)
    targets = copy_targets(root, copy, map(str, count(1)))
    return {"$ref": "#/$defs/0", "$defs": {"0": copy, **targets}}


def copy_targets(
    root: Json, node: JsonObject, names: Iterator[str], stays: Callable[[str], object] | None = None
) -> JsonObject:
    """Point the references in `node` at `$defs`, and give the copies that belong there."""
    copies: JsonObject = {}
    named: dict[str, str] = {}
    pending = [node]
    for schema in pending:
        for _, inner in walk(schema) if isinstance(schema, dict) else ():
            ref = inner.get("$ref", "")
            if (found := target(root, ref)) is None or (stays and stays(ref)):
                continue
            if ref not in named:
                named[ref] = next(names)
                copies[named[ref]] = thaw(found)
                pending.append(copies[named[ref]])
            inner["$ref"] = f"#/$defs/{named[ref]}"
    return copies


def expanded_size(root: JsonObject) -> int | None:
    """Count its schemas with each `$ref` written out, or give None if that has no known end."""
    nodes = {id(node): node for _, node in walk(root)}
    parts: dict[int, list[int]] = {}
    for key, node in nodes.items():
        used = (child for steps, child in children(node) if steps[0] not in _DEFINITIONS)
        parts[key] = [id(child) for child in used]
        if "$dynamicRef" in node or "$recursiveRef" in node:
            return None
        if "$ref" in node and not isinstance(referred := target(root, node["$ref"]), bool):
            if id(referred) not in nodes:
                return None
            parts[key].append(id(referred))
    sizes: dict[int, int] = {}
    try:
        for key in TopologicalSorter(parts).static_order():
            sizes[key] = 1 + sum(sizes[part] for part in parts[key])
    except CycleError:
        return None
    return sizes[id(root)]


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
