"""What each name in a step refers to, and what a step is given if it names nothing.

The interpreter evaluates these references, `reads` lists them, and the audit taints them.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from realm_compiler.program.names import LET, WITH, Scope, scopes_of
from realm_grammar.expressions import Path, paths_in
from realm_grammar.input_maps import Formula

if TYPE_CHECKING:
    from realm_compiler.program.plan import Plan, Step

Segments: TypeAlias = tuple[str, ...]
Source: TypeAlias = Literal[
    "params", "run", "output", "settlement", "previous", "item", "index", "context_file"
]


class Reference(NamedTuple):
    source: Source
    name: str | None = None
    """The step, as the plan names it, or the context file. Of an item, the step or group with
    its `for_each`. For an output or a settlement, None is every one that the step can see."""
    path: Segments = ()
    """The part of that value, with all that lies under it."""


class Names(NamedTuple):
    """The names of one step. The step "" is the workflow's `outputs`."""

    plan: "Plan"
    step: str
    scopes: tuple[Scope, ...]
    has_element: bool
    """False for its `for_each` and `when`, which come before it has an element of its own."""

    @classmethod
    def of(cls, plan: "Plan", step: str, *, has_element: bool = True) -> "Names":
        return cls(plan, step, plan.scopes(step), has_element)

    @property
    def own(self) -> str:
        """An undo has the element of the step that it undoes, and that element's output."""
        return (self.step and self.plan.steps[self.step].undoes) or self.step

    def inside(self, scope: Scope) -> "Names":
        """Those of a group's `outputs`, which look into one of its rounds or elements."""
        return self._replace(scopes=(scope, *scopes_of(self.step)), has_element=False)

    def resolve(self, segments: Sequence[str]) -> Reference | None:
        """None if the path names nothing."""
        root, rest = segments[0], tuple(segments[2:])
        if root == "run":
            if "".join(segments[1:2]) == "params":
                return self.params(rest)
            return Reference("run", None, tuple(segments[1:]))
        if root == "context":
            return self.resource(rest)
        if root == "workflow" and "".join(segments[1:2]) == "context":
            is_raw = len(rest) > 1 and rest[-1] == "raw"
            return Reference(
                "context_file",
                ".".join(rest[: len(rest) - is_raw]) or None,
                ("raw",) if is_raw else (),
            )
        if giver := self.givers().get(root):
            return Reference("index" if root == "index" else "item", giver, tuple(segments[1:]))
        named = self.resource(tuple(segments))
        named = named or (self.resource((LET + root, *segments)) if self.scopes else None)
        if named or root not in ("params", "last_run"):
            return named
        return self.resolve(("run", *segments))

    def params(self, path: Segments = ()) -> Reference:
        """Those of a used workflow are what its `with` made."""
        _, used = self.plan.seen_from(self.step, self.scopes)
        return (
            Reference("output", used.member(WITH), path)
            if used
            else Reference("params", None, path)
        )

    def resource(self, segments: Segments) -> Reference | None:
        """For a path that begins with a step's name, or with `$settlement`."""
        source: Source = "output"
        if segments[:1] == ("$settlement",):
            source, segments = "settlement", segments[1:]
        if not segments:
            return Reference(source)
        name = self.plan.step_meant(segments[0], self.step, self.scopes)
        if source == "output" and segments[0] == "previous" != self.plan.own_name(name):
            source = "previous"
        is_step = self.plan.as_planned(name) in self.plan.steps
        return Reference(source, name, segments[1:]) if is_step else None

    def givers(self) -> dict[str, str]:
        """For `item`, `index` and each `as`: the step or group whose `for_each` gives it."""
        visible, used = self.plan.seen_from(self.step, self.scopes)
        listers = [scope.group for scope in reversed(visible) if scope != used]
        if self.has_element and self.step:
            listers.append(self.own)
        return {
            name: lister
            for lister in listers
            if (step := self.plan.steps[lister]).for_each
            for name in ("item", "index", step.item_name or "item")
        }

    def element(self) -> list[Reference]:
        """The innermost item and its index, if there is one."""
        giver = self.givers().get("item")
        return [Reference("item", giver), Reference("index", giver)] if giver else []

    def default_input(self) -> list[Reference]:
        """What a handler with no `input_map` is called with: its element, the params or nothing."""
        if self.own != self.step:
            return [Reference("output", self.own)]
        element = self.element() if self.plan.starts_with_element(self.step) else []
        return element or ([self.params()] if self.plan.is_first(self.step) else [])

    def passed_on(self) -> list[Reference]:
        """What becomes the output of an auto step that calls nothing and has no map."""
        if self.plan.starts_with_element(self.step) and (element := self.element()):
            return element
        waits_for = self.plan.written_dependencies(self.step)
        if not waits_for:
            return [self.params()]
        only = self.resource((waits_for[0],)) if len(waits_for) == 1 else None
        return [only] if only else []

    def default_prompt(self) -> list[Reference]:
        """What an agent step with no prompt is shown. An element is not sent its whole list."""
        waits_for = self.plan.written_dependencies(self.step)
        listing = {each.name for each in self.lists() if each.source == "output"}
        names = [*waits_for, *(["previous"] if any(scope.round for scope in self.scopes) else [])]
        outputs = (self.resource((name,)) for name in names)
        return [
            *([] if waits_for else [self.params()]),
            *(each for each in outputs if each and each.name not in listing),
            *self.element(),
        ]

    def lists(self) -> list[Reference]:
        """What the `for_each` of the step, and of each group around it, is taken from."""
        listers = (self.step, *(scope.group for scope in self.scopes))
        found = (listed_by(self.plan, self.plan.steps[name]) for name in listers)
        return [each for each in found if each]


def listed_by(plan: "Plan", step: "Step", *, exactly: bool = False) -> Reference | None:
    """The first value that a step's `for_each` reads. With `exactly`, only if it is the list."""
    if not isinstance(step.for_each, str):
        return None
    tree = Formula((), step.for_each).tree
    path = next(paths_in(tree), None) if isinstance(tree, Path) or not exactly else None
    return Names.of(plan, step.name, has_element=False).resolve(path.segments) if path else None
