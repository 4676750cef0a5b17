"""What a JSON Schema says that a value may be. In doubt it says "anything"."""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal, TypeAlias

from realm_compiler.schemas.references import target
from realm_compiler.schemas.translation import standard
from realm_grammar.expressions import compare, json_type
from realm_grammar.values import Json, JsonObject

if TYPE_CHECKING:
    from realm_grammar.source import Site

_ALL_KINDS = frozenset({"null", "boolean", "number", "string", "array", "object"})
_MOST_STEPS = 400
_MAY_ADMIT_NAMES = (
    "additionalProperties",
    "patternProperties",
    "dependentSchemas",
    "anyOf",
    "if",
    "$dynamicRef",
    "$recursiveRef",
)

Part: TypeAlias = tuple[Json, Json]
"""A schema, after the root that its references start from."""

Presence: TypeAlias = Literal["sure", "unknown", "varies", "optional"]
"""`varies`: some alternatives have it. `unknown`: an open schema, which raises nothing."""


EXTRAS = frozenset(("rows", "history"))
"""A step gives these fields only if they are read."""


@dataclass(frozen=True)
class Member:
    type: "Type"
    presence: Presence
    step: "Site | None" = None
    """The step that it is named after."""


@dataclass(frozen=True)
class _Option:
    """One alternative: the value fits all of these schemas."""

    parts: tuple[Part, ...] = ()

    def keyword(self, name: str) -> list[Json]:
        return [node[name] for _, node in self.parts if name in node]

    @cached_property
    def values(self) -> list[Json] | None:
        lists = [*self.keyword("enum"), *([value] for value in self.keyword("const"))]
        return min(lists, key=len) if lists else None

    @cached_property
    def kinds(self) -> frozenset[str]:
        kinds = _ALL_KINDS if self.values is None else frozenset(map(json_type, self.values))
        for named in self.keyword("type"):
            names = [named] if isinstance(named, str) else named
            kinds &= {"number" if name == "integer" else name for name in names}
        return kinds

    @property
    def is_closed(self) -> bool:
        return self._is_sealed or any(x is False for x in self.keyword("additionalProperties"))

    @cached_property
    def _is_sealed(self) -> bool:
        """Closed by `unevaluatedProperties`, with nothing but `properties` to admit a name."""
        is_set = any(extra is False for extra in self.keyword("unevaluatedProperties"))
        return is_set and not any(map(self.keyword, _MAY_ADMIT_NAMES))

    def may_satisfy(self, operator: str, literal: Json) -> bool:
        if self.values is not None:
            return any(compare(operator, value, literal) for value in self.values)
        if operator == "!=":
            return True
        if json_type(literal) not in self.kinds:
            return False
        if json_type(literal) != "number":
            return operator == "=="
        if operator == "==" and literal % 1 and "integer" in self.keyword("type"):
            return False
        closed, half_open = (">=", ">") if operator in ("==", "<=", ">=") else (">", ">")
        floors = [] if ">" in operator else [("minimum", closed), ("exclusiveMinimum", half_open)]
        ceilings = [] if "<" in operator else [("maximum", closed), ("exclusiveMaximum", half_open)]
        return all(
            compare(test, literal, bound) for key, test in floors for bound in self.keyword(key)
        ) and all(
            compare(test, bound, literal) for key, test in ceilings for bound in self.keyword(key)
        )

    def member(self, key: str) -> Member | None:
        if "array" in self.kinds and key.isdecimal():
            return Member(self.element if "object" not in self.kinds else ANY, "unknown")
        if "object" not in self.kinds:
            return None
        parts = [(root, _property(node, key)) for root, node in self.parts]
        if any(schema is False for _, schema in parts):
            return None
        is_declared = any(key in names for names in self.keyword("properties"))
        if self._is_sealed and not is_declared:
            return None
        presence: Presence = "optional" if self.is_closed and is_declared else "unknown"
        if any(key in names for names in self.keyword("required")):
            presence = "varies" if self.is_closed and self.kinds == {"object", "null"} else "sure"
        return Member(Type.of_all(parts), presence)

    @property
    def element(self) -> "Type":
        uniform = (part for part in self.parts if "prefixItems" not in part[1])
        return Type.of_all([(root, node.get("items")) for root, node in uniform])


@dataclass(frozen=True)
class Type:
    options: tuple[_Option, ...] = (_Option(),)
    added: Mapping[str, Member] = field(default_factory=dict)
    """Members beyond the schema's, such as a gate's choice."""
    listed: "Type | None" = None
    """Of a list that no schema describes: its elements."""
    choice_of: str | None = None
    """The gate whose choice this is."""
    asked: set[str] | None = field(default=None, compare=False)
    """It collects the members that checks ask for."""

    @staticmethod
    def of(schema: Json) -> "Type":
        """The schema must be sound."""
        return Type.of_all([(schema, schema)])

    @staticmethod
    def of_all(parts: list[Part]) -> "Type":
        if not any(isinstance(node, dict) for _, node in parts):
            return ANY
        options: list[tuple[Part, ...]] = [()]
        budget = iter(range(_MOST_STEPS))
        try:
            for root, node in parts:
                part = (standard(root),) * 2 if node is root else (root, node)
                options = _narrowed(options, part[0], part[1], budget)
        except StopIteration:
            return ANY
        possible = tuple(option for option in map(_Option, options) if option.kinds)
        return Type(possible) if possible else ANY

    @staticmethod
    def record(kinds: JsonObject) -> "Type":
        """A map with exactly these members, each given as a schema or the name of a type."""
        members = {
            k: {"type": kind} if isinstance(kind, str) else kind for k, kind in kinds.items()
        }
        closed = {"type": "object", "additionalProperties": False}
        return Type.of(closed | {"required": list(members), "properties": members})

    @staticmethod
    def constant(value: Json) -> "Type":
        return Type((_Option(((True, {"const": value}),)),))

    @staticmethod
    def list_of(element: "Type") -> "Type":
        return Type(Type.of({"type": "array"}).options, listed=element)

    @staticmethod
    def either(types: list["Type"]) -> "Type":
        if len(types) == 1:
            return types[0]
        options = tuple(option for each in types for option in each.options)
        is_plain = not any(each.added or each.listed for each in types)
        return Type(options) if is_plain and 0 < len(options) <= _MOST_STEPS else ANY

    @cached_property
    def kinds(self) -> frozenset[str]:
        return frozenset().union(*(option.kinds for option in self.options))

    @property
    def values(self) -> list[Json] | None:
        """All the values that it may have, if the schema lists them."""
        lists = [option.values for option in self.options]
        return None if None in lists else [value for each in lists for value in each or ()]

    def keyword(self, name: str) -> list[Json]:
        """List what any of its schemas gives for this keyword."""
        return [value for option in self.options for value in option.keyword(name)]

    @property
    def names(self) -> list[str]:
        """The members that it declares."""
        declared = (names for option in self.options for names in option.keyword("properties"))
        return list(dict.fromkeys([*(name for names in declared for name in names), *self.added]))

    @property
    def required(self) -> list[str]:
        """The members that every value of this type has."""
        named = dict.fromkeys(n for names in self.options[0].keyword("required") for n in names)
        return [name for name in named if (found := self.member(name)) and found.presence == "sure"]

    @property
    def admits_others(self) -> bool:
        """Whether the schema says outright that there may be other names."""
        keywords = ("additionalProperties", "patternProperties", "if", "dependentSchemas")
        said = (each for option in self.options for key in keywords for each in option.keyword(key))
        return any(each is not False for each in said)

    @property
    def element(self) -> "Type":
        lists = [option.element for option in self.options if "array" in option.kinds]
        return self.listed or Type.either(lists)

    @property
    def without_null(self) -> "Type":
        options = tuple(option for option in self.options if option.kinds != {"null"})
        return replace(self, options=options or self.options)

    def may_satisfy(self, operator: str, literal: Json) -> bool:
        if self is ANY:
            return operator in ("==", "!=") or json_type(literal) == "number"
        return any(option.may_satisfy(operator, literal) for option in self.options)

    def member(self, key: str) -> Member | None:
        """None if no value of this type can have it."""
        if self is ANY:
            return _ANY_MEMBER
        if self.asked is not None and (key not in self.added or key in EXTRAS):
            self.asked.add(key)
        found = self.added.get(key) or self._members.get(key) or self._find_member(key)
        if found:
            self._members[key] = found
        return found

    def watched(self, asked: set[str]) -> "Type":
        """The same type, with the members that have been worked out, which adds to `asked`."""
        twin = copy(self)
        twin.__dict__.update(asked=asked, _members=self._members)
        return twin

    @cached_property
    def _members(self) -> dict[str, Member]:
        return {}

    def _find_member(self, key: str) -> Member | None:
        if self.listed and key.isdecimal():
            return Member(self.listed, "unknown")
        members = [option.member(key) for option in self.options]
        found = [member for member in members if member]
        if not found:
            return None
        presences = {member.presence for member in found}
        some_lack_it = len(found) < len(members) and any(each.is_closed for each in self.options)
        presence: Presence = "varies" if some_lack_it or "varies" in presences else "sure"
        if "unknown" in presences:
            presence = "unknown"
        elif "optional" in presences:
            presence = "varies" if "sure" in presences else "optional"
        return Member(Type.either([member.type for member in found]), presence)

    def __str__(self) -> str:
        words = {"string": "text", "array": "a list", "object": "a map", "null": "null"}
        return " or ".join(words.get(kind, f"a {kind}") for kind in sorted(self.kinds))


ANY = Type()
_ANY_MEMBER = Member(ANY, "unknown")


def _property(node: JsonObject, key: str) -> Json:
    if key in node.get("properties", ()):
        return node["properties"][key]
    # An author's pattern is never run when compiling, so any name may match it.
    return True if "patternProperties" in node else node.get("additionalProperties", True)


def _narrowed(
    options: list[tuple[Part, ...]], root: Json, node: Json, budget: Iterator[int]
) -> list[tuple[Part, ...]]:
    """The alternatives that are left once this schema applies too."""
    if not isinstance(node, dict):
        return [] if node is False else options
    for _ in options or [()]:
        next(budget)
    if "$ref" in node:
        options = _narrowed(options, root, target(root, node["$ref"]), budget)
    options = [(*option, (root, node)) for option in options]
    for branch in node.get("allOf", ()):
        options = _narrowed(options, root, branch, budget)
    for branches in filter(None, (node.get("anyOf"), node.get("oneOf"))):
        narrowed = []
        for branch in branches:
            narrowed += _narrowed(options, root, branch, budget)
        options = narrowed
    return options
