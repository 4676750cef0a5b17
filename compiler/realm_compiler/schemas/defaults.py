"""The defaults of a schema: filling them in, and which of them cannot be."""

from collections.abc import Iterator
from itertools import islice

from realm_compiler.schemas.checking import Violation, violations
from realm_compiler.schemas.dialect import Path
from realm_compiler.schemas.references import at, expanded_size, outline, standalone
from realm_compiler.schemas.translation import conjuncts, standard
from realm_grammar.values import Json, JsonObject, thaw, why_unstorable

_MOST_LEVELS = 60
"""Of schemas, for defaults within defaults."""
_LARGEST_MADE = 10_000
_Fill = tuple[Path, Json]


def with_defaults(schema: Json, value: Json) -> Json:
    """The value with what it lacks filled in from a sound schema. Neither is changed.

    A value that fits the schema still does. One that is not plain JSON is given back as it is.
    """
    if not _has_defaults(schema) or why_unstorable(value):
        return value
    root = standard(schema)
    fills = list(_Filler(root).fills([root], value, (), frozenset()))
    filled = _filled(value, fills)
    if not fills or not violations(schema, filled) or violations(schema, value):
        return filled
    # Some default clashes with what was given, as under `oneOf` or `maxProperties`.
    return _with_those_that_fit(schema, value, fills)


def _with_those_that_fit(schema: Json, value: Json, fills: list[_Fill]) -> Json:
    if not violations(schema, filled := _filled(value, fills)):
        return filled
    if not (half := len(fills) // 2):
        return value
    value = _with_those_that_fit(schema, value, fills[:half])
    return _with_those_that_fit(schema, value, fills[half:])


def as_filled(schema: Json) -> Json:
    """A schema of the values that `with_defaults` gives: what it fills in is required."""
    if not _has_defaults(schema):
        return schema
    root = thaw(standard(schema))
    filler = _Filler(root)
    added = [
        (node, [path[0] for path, _ in filler.missing([node], {}, (), frozenset())])
        for node in outline(root).nodes.values()
        if "properties" in node
    ]
    for node, names in added:
        node["required"] = list(dict.fromkeys([*node.get("required", ()), *names]))
    return root


def unfit_defaults(schema: Json) -> Iterator[tuple[Path, Violation]]:
    """Each property's default that breaks its own schema. Null is how pydantic says "none"."""
    if not _has_defaults(schema):
        return
    root = standard(schema)
    filler = _Filler(root)
    written = outline(schema).nodes
    for path, node in outline(root).nodes.items():
        if node.get("default") is not None and path:
            value = filler.completed([node], node["default"], frozenset())
            if found := violations(standalone(root, node), value):
                same = (p for p, each in written.items() if each.get("default") == node["default"])
                yield (*(path if path in written else next(same)), "default"), found[0]


def _has_defaults(schema: Json) -> bool:
    return isinstance(schema, dict) and any("default" in n for n in outline(schema).nodes.values())


def _filled(value: Json, fills: list[_Fill]) -> Json:
    copy = thaw(value)
    for path, default in fills:
        at(copy, path[:-1])[path[-1]] = thaw(default)
    return copy


def _inner(node: JsonObject, step: str | int) -> Json:
    """The schema of one member or element."""
    if isinstance(step, str):
        other = None if "patternProperties" in node else node.get("additionalProperties")
        return node.get("properties", {}).get(step, other)
    first, rest = node.get("prefixItems", ()), node.get("items")
    if isinstance(rest, list):
        first, rest = rest, node.get("additionalItems")
    return first[step] if step < len(first) else rest


class _Filler:
    """`within` holds the schemas whose defaults are being made, so that none holds itself."""

    def __init__(self, root: JsonObject) -> None:
        self._root = root
        self._defaults: dict[tuple[int, ...], list[Json]] = {}
        self._parts: dict[int, tuple[Json, bool]] = {}

    def fills(
        self, nodes: list[Json], value: Json, path: Path, within: frozenset[int]
    ) -> Iterator[_Fill]:
        if not (nodes and isinstance(value, dict | list)):
            return
        parts = self._applying(nodes, value, within)
        if isinstance(value, dict):
            yield from self.missing(parts, value, path, within)
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(inner, dict | list):
                schemas = [found for part in parts if (found := _inner(part, step))]
                yield from self.fills(schemas, inner, (*path, step), within)

    def missing(
        self, parts: list[JsonObject], value: JsonObject, path: Path, within: frozenset[int]
    ) -> Iterator[_Fill]:
        for name in dict.fromkeys(name for part in parts for name in part.get("properties", ())):
            if name not in value:
                nodes = [p["properties"][name] for p in parts if name in p.get("properties", ())]
                key = tuple(map(id, nodes))
                if key not in self._defaults:
                    self._defaults[key] = self._default(nodes, within)
                yield from (((*path, name), default) for default in self._defaults[key])

    def completed(self, nodes: list[Json], value: Json, within: frozenset[int]) -> Json:
        return _filled(value, list(self.fills(nodes, value, (), within)))

    def _default(self, nodes: list[Json], within: frozenset[int]) -> list[Json]:
        """The one value to fill in, or none."""
        parts = list(conjuncts(self._root, *nodes))
        if not within.isdisjoint(map(id, nodes)) or len(within) > _MOST_LEVELS:
            return []
        stated = [part["default"] for part in parts if "default" in part]
        if not (stated or self._may_be_made(nodes, parts)):
            return []
        value = self.completed(nodes, stated[0] if stated else {}, within.union(map(id, parts)))
        return [value] if (stated or value) and self._fits(nodes, value) else []

    def _may_be_made(self, nodes: list[Json], parts: list[JsonObject]) -> bool:
        """An object that is left out is made to hold its defaults, unless it may hold itself."""
        if not any(part.get("type") == "object" for part in parts):
            return False
        sizes = (expanded_size(self._alone(n)[0]) for n in nodes if isinstance(n, dict))
        return all(size and size <= _LARGEST_MADE for size in sizes)

    def _applying(self, nodes: list[Json], value: Json, within: frozenset[int]) -> list[JsonObject]:
        """With the branch of each choice that the value takes."""
        parts = list(conjuncts(self._root, *nodes))
        for part in parts:
            taken = []
            if "if" in part and self._hold_defaults([part.get("then"), part.get("else")]):
                taken.append(part.get("then" if self._fits([part["if"]], value) else "else"))
            for branches in filter(None, (part.get("anyOf"), part.get("oneOf"))):
                # Checking can be slow, so it is left for where the type does not decide.
                fitting = [branch for branch in branches if self._admits(branch, value)]
                if len(fitting) == 1:
                    taken += fitting
                elif self._hold_defaults(fitting):
                    taken += islice((b for b in fitting if self._takes(b, value, within)), 1)
            known = set(map(id, parts))
            parts += (more for more in conjuncts(self._root, *taken) if id(more) not in known)
        return parts

    def _admits(self, branch: Json, value: Json) -> bool:
        kind = "object" if isinstance(value, dict) else "array"
        return all(kind in part.get("type", kind) for part in conjuncts(self._root, branch))

    def _hold_defaults(self, nodes: list[Json]) -> bool:
        return any(self._alone(node)[1] for node in nodes)

    def _alone(self, node: Json) -> tuple[Json, bool]:
        """A part as a schema of its own, and whether it has defaults."""
        if id(node) not in self._parts:
            schema = standalone(self._root, node)
            self._parts[id(node)] = schema, _has_defaults(schema)
        return self._parts[id(node)]

    def _takes(self, branch: Json, value: Json, within: frozenset[int]) -> bool:
        """Whether the value fits, once the branch's own required defaults are in it."""
        if isinstance(value, dict):
            own = self.missing(list(conjuncts(self._root, branch)), value, (), within)
            value = value | {path[0]: default for path, default in own}
        return self._fits([branch], value)

    def _fits(self, nodes: list[Json], value: Json) -> bool:
        return not any(violations(self._alone(node)[0], value) for node in nodes)
