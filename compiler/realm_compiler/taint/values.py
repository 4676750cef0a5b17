"""What is known of a value before a run: which steps may have made untrusted text in it.

Sets of steps are bits, by their place in the plan, so that a long chain costs no more a step.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import or_

from realm_compiler.program.settings import Gate
from realm_compiler.schemas.types import Type

_DEEPEST = 12
"""Past this, a value's parts are no longer told apart."""


@dataclass(frozen=True, slots=True)
class Approval:
    """What a gate's choice, or a group's `converged`, stands for."""

    covers: int
    """The steps that came before the question."""
    gate: Gate | None = None
    is_of_element: bool = False
    """It says nothing of other elements."""


@dataclass(frozen=True, eq=False, slots=True)
class Value:
    makers: int = 0
    sources: tuple["Value", ...] = ()
    """What it was made from, for telling the route."""
    label: str = ""
    pick: Callable[[str | None], "Value"] | None = None
    """Gives a member, or with None any. Without it, each part is as the whole."""
    depth: int = 0
    approval: Approval | None = None
    is_list: bool = False
    _members: dict[str | None, "Value"] = field(default_factory=dict, init=False)

    def at(self, *keys: str | None) -> "Value":
        value = self
        for key in keys:
            if value.pick is None:
                return value.opaque
            if key not in value._members:
                value._members[key] = value.pick(key)
            value = value._members[key]
        return value

    @property
    def opaque(self) -> "Value":
        return Value(self.makers, (self,)) if self.pick or self.approval else self

    def called(self, label: str) -> "Value":
        return replace(self, label=label, sources=(self,)) if self.makers else self

    def mapped(self, change: Callable[["Value", str | None], "Value"], makers: int) -> "Value":
        """The same shape, with each member changed when it is asked for."""
        if self.depth >= _DEEPEST:
            return Value(makers, (self,))
        return replace(
            self,
            makers=makers,
            sources=(self,),
            label="",
            depth=self.depth + 1,
            pick=lambda key: change(self.at(key), key),
        )


CLEAN = Value()


def mixed(values: Iterable[Value]) -> Value:
    """Text that is made of all of them."""
    tainted = tuple(value for value in values if value.makers)
    return Value(reduce(or_, (value.makers for value in tainted)), tainted) if tainted else CLEAN


def either(
    values: Iterable[Value], approve: Callable[[list[Approval]], Approval] | None = None
) -> Value:
    """One of them. `approve` says what is left of their approvals."""
    options = list(values)
    if len(options) == 1:
        return options[0]
    depth = max((each.depth for each in options), default=0) + 1
    approvals = [each.approval for each in options if each.approval]
    are_alike = len(approvals) == len(options) and all(
        a.gate == approvals[0].gate for a in approvals
    )
    whole = replace(
        mixed(options), approval=approve(approvals) if approve and approvals and are_alike else None
    )
    if depth > _DEEPEST or not any(each.pick for each in options):
        return whole
    is_list = all(each.is_list or not each.makers for each in options)
    return replace(
        whole,
        depth=depth,
        is_list=is_list,
        pick=lambda key: either((each.at(key) for each in options), approve),
    )


def record(members: Mapping[str, Value], base: Value = CLEAN) -> Value:
    """`base` gives all other members."""
    whole = mixed([*members.values(), base])
    base = base.opaque if base.depth >= _DEEPEST else base

    def pick(key: str | None) -> Value:
        if key is None:
            return either([*members.values(), base.at(None)])
        return members[key] if key in members else base.at(key)

    return replace(whole, pick=pick, depth=base.depth + 1)


def list_of(element: Value) -> Value:
    return Value(element.makers, (element,), pick=lambda _: element, is_list=True)


def narrowed(value: Value, type: Type) -> Value:
    """Once it has been checked against a schema."""

    def member(part: Value, key: str | None) -> Value:
        if type.kinds <= {"array", "null"}:
            return narrowed(part, type.element)
        if key is None:
            return part
        return narrowed(part, found.type) if (found := type.member(key)) else CLEAN

    if not carries_text(type):
        return without(value, value.makers)
    return replace(
        value.mapped(member, value.makers), is_list=type.kinds <= {"array", "null"} or value.is_list
    )


def without(value: Value, makers: int) -> Value:
    if not value.makers & makers:
        return value
    return value.mapped(lambda part, _: without(part, makers), value.makers & ~makers)


def of_element(value: Value) -> Value:
    """As one element's output, seen from outside its group."""
    approval = value.approval and replace(value.approval, is_of_element=True)
    inner = value.mapped(lambda part, _: of_element(part), value.makers) if value.pick else value
    return replace(inner, approval=approval)


def carries_text(type: Type, depth: int = 0) -> bool:
    """A boolean, a number, an `enum` and a `const` do not. An open map does, in its other keys."""
    inner = partial(carries_text, depth=depth + 1)
    for option in type.options:
        if option.values is not None:
            continue
        if "string" in option.kinds or depth > 6:
            return True
        if "array" in option.kinds and inner(option.element):
            return True
        if "object" in option.kinds:
            names = (name for each in option.keyword("properties") for name in each)
            members = filter(None, map(option.member, names))
            if (
                not option.is_closed
                or option.keyword("patternProperties")
                or any(inner(m.type) for m in members)
            ):
                return True
    return False
