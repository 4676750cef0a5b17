"""Follows a path to its type, and says where it cannot lead or may lead nowhere."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.analysis.certainty import Address, with_prefixes
from realm_compiler.analysis.outputs import ENDING, SETTLEMENT
from realm_compiler.declarations.parts import DeclaredStep
from realm_compiler.schemas.types import ANY, Type
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath, Severity
from realm_grammar.expressions import Path
from realm_grammar.near_misses import slip_for
from realm_grammar.spelling import nearest

Dialect: TypeAlias = Literal["condition", "input_map", "template", "display"]

_PARAMS, _RESOURCES, _FILES = ("run", "params"), ("context", "resources"), ("workflow", "context")
_OF_THE_RUN = (("run", "id"), ("run", "started_at"))
_PREVIOUS, _LAST_RUN, _ERROR = "$previous", "$last_run", "$error"
_NONE_BEFORE = {
    _PREVIOUS: "the first round has none before it",
    _LAST_RUN: "the first run has none before it",
    _ERROR: "a run that completes has none",
}
_INDEX = Type.of({"type": "integer", "minimum": 0})
_ONLY_WITHIN = dict.fromkeys(
    ("item", "index"),
    "It exists inside a group with 'for_each', and in the prompt, maps and where of such a step.",
) | {
    "previous": "It exists inside a 'repeat' group.",
    "last_run": "A used workflow has no runs of its own. Pass the value to it in 'with'.",
}
_UNRESOLVABLE = {
    "condition": Code.WHEN_PATH_UNRESOLVABLE,
    "input_map": Code.INPUT_MAP_PATH_UNRESOLVABLE,
}
_UNCERTAIN = {
    "condition": (Code.WHEN_PATH_UNCERTAIN, "Test it first, with '{} != null'."),
    "input_map": (
        Code.INPUT_MAP_PATH_UNCERTAIN,
        "Test it in 'when', add '| default(...)', or make the schema require it.",
    ),
}
_UNCERTAIN_IN_TEMPLATE = (
    Code.TEMPLATE_PATH_UNCERTAIN,
    "Add '| default: ...', or put it inside '{{% if {} %}}'.",
)
_STARTS = "A path starts with a step's name, 'params' or '$settlement'."
_ROOTS_HINTS = {
    "condition": _STARTS,
    "input_map": f"{_STARTS} Write fixed text as {{$literal: ...}}.",
    "template": "A path starts with a step's name, 'params' or 'workflow.context'.",
    "display": "'display' sees only the fields of the step's own output, as in '{{ summary }}'.",
}


@dataclass(frozen=True)
class Scope:
    variables: Mapping[str, Type] = field(default_factory=dict)
    tested: frozenset[Address] = frozenset()
    """Values that an enclosing test looks at, and that so may be taken to be there."""
    given: Container[Address] = ()
    """The same, from a step's other conditions. They may be many, so they are never copied."""
    instead_of: frozenset[str] = frozenset()
    """Steps that this part of a template may stand in for, as an `else` or a default."""

    def falling_back(self, paths: list[Path]) -> "Scope":
        steps = (step for path in paths for step in with_prefixes(address_of(path))[:1])
        return replace(self.testing(paths), instead_of=self.instead_of.union(*steps))

    def testing(self, paths: list[Path]) -> "Scope":
        return replace(self, tested=self.tested | addresses_in(paths)) if paths else self


def addresses_in(paths: Iterable[Path]) -> set[Address]:
    return {prefix for path in paths for prefix in with_prefixes(address_of(path))}


def address_of(path: Path) -> Address:
    if path.segments[0] in ("params", "last_run"):
        return ("run", *path.segments)
    return path.segments[2:] or ("",) if path.segments[:2] == _RESOURCES else path.segments


@dataclass(eq=False, repr=False)
class References(ABC):
    """The paths of one text, which is at `keys` in `step`."""

    workflow: Analysed
    step: DeclaredStep
    keys: KeyPath
    dialect: Dialect
    faults: list[Diagnostic] = field(default_factory=list)
    is_half_typed: bool = False
    """An editor tries a path that is not written yet, so the step does not wait for it yet."""

    def report(
        self,
        code: Code,
        offsets: tuple[int, int],
        message: str,
        hint: str,
        guess: str | None = None,
        severity: Severity = "error",
    ) -> None:
        place = self.step.place(*self.keys, offsets=offsets)
        self.faults.append(self.step.fault(code, place, message, hint, guess, severity))

    def type_of(self, path: Path, scope: Scope, *, may_be_absent: bool) -> Type:
        """`may_be_absent`: the reader copes with that, so it is not worth a warning."""
        if self.workflow.on_path:
            self.workflow.on_path(self, path, scope)
        start = self._root(path, scope)
        if start is None:
            return ANY
        type, first, source = start
        doubt = None
        if source and self._may_lack_output(source, scope) and not self._tested(path, first, scope):
            why = f"step '{source}' may have been skipped or have failed"
            doubt = first - 1, _NONE_BEFORE.get(source, why)
        for index in range(first, len(path.segments)):
            member = type.member(path.segments[index]) if path.segments[index] else None
            if member is None:
                self._no_member(path, index, type)
                return ANY
            if (
                member.presence == "unknown"
                and type is not ANY
                and self._is_slip(path, index, type)
            ):
                return ANY
            # Where alternatives differ, a test of any sibling may tell them apart.
            tested_up_to = {"optional": index + 1, "varies": index}.get(member.presence)
            if not doubt and tested_up_to and not self._tested(path, tested_up_to, scope):
                doubt = index, f"its schema does not require '{path.segments[index]}'"
                if member.presence == "varies" and "null" in type.kinds:
                    doubt = index, f"'{'.'.join(path.segments[:index])}' may be null"
            type = member.type
        if doubt and not may_be_absent:
            code, hint = _UNCERTAIN.get(self.dialect, _UNCERTAIN_IN_TEMPLATE)
            text = ".".join(path.segments)
            message = f"'{self.label}' reads '{text}', which may be absent: {doubt[1]}"
            self.report(code, path.spans[doubt[0]], message, hint.format(text), severity="warn")
        return type

    def step_index(self, path: Path, scope: Scope) -> int | None:
        """Which of a path's segments is to name a step."""
        first, at = path.segments[0], None
        if first not in scope.variables and self.dialect != "display":
            at = self._step_at(path)
        return None if at is None else at + (path.segments[at : at + 1] == ("$settlement",))

    def _step_at(self, path: Path) -> int | None:
        """A name that is nothing else is taken for a step's."""
        first = path.segments[0]
        if path.segments[:2] == _RESOURCES:
            return 2
        is_other = first in (*self.element_names, "run", "context") or path.segments[:2] == _FILES
        return None if is_other or self._left_out_of(path) == ("run",) else 0

    def _left_out_of(self, path: Path) -> tuple[str, ...]:
        return self.workflow.left_out_of(path.segments, self.step, self.keys)

    @property
    def label(self) -> str:
        if self.keys[0] == "tools":
            return str(self.keys[2])
        if self.keys[1:] == ("message",) and self.keys[0] in ("gate", "confirm"):
            return f"{self.keys[0]}.message"
        return "until" if self.keys[0] == "repeat" else str(self.keys[0])

    def _may_lack_output(self, source: str, scope: Scope) -> bool:
        """False also where the author has told the branches apart in another way."""
        certainty, reader = self.workflow.certainty, self.step.name
        # In `when`, comparing is itself the test of whether the step ran.
        if self.keys[0] in ("when", "repeat"):
            return False
        if source in _NONE_BEFORE:
            return True
        if self.step.outcomes:
            is_sure = self.step.outcomes == {"complete"} and source not in certainty.conditional
            is_sure = is_sure and not certainty.recoverable & certainty.bit(source)
            return not (is_sure or scope.instead_of)
        if self.step.role == "outputs":
            return source in certainty.conditional and not scope.instead_of
        if self.step.role == "end" and source in self.step.fields.depends_on:
            entry, *members = self.step.fields.depends_on
            return source not in certainty.runs_whenever(entry, members) and not scope.instead_of
        if not certainty.may_lack_output(source, reader):
            return False
        if reader not in self.workflow.with_known_ancestors:
            return False
        self.workflow.cache.resting_on_conditions.add(self.step.name)
        tested = {self.workflow.address(address, self.step) for address in scope.tested}
        meant = (self.workflow.step_named(name, self.step) for name in scope.instead_of)
        others = (name for name in meant if name in self.workflow.steps)
        return not (
            certainty.is_told_apart(source, reader, tested)
            or any(certainty.may_lack_output(name, reader) for name in others)
        )

    def _tested(self, path: Path, length: int, scope: Scope) -> bool:
        address = address_of(replace(path, segments=path.segments[:length]))
        if address in scope.tested or address in scope.given:
            return True
        self.workflow.cache.resting_on_conditions.add(self.step.name)
        address, by_reader = self.workflow.address(address, self.step), self.dialect != "condition"
        return self.workflow.certainty.was_tested(address, self.step.name, by_reader=by_reader)

    def _root(self, path: Path, scope: Scope) -> tuple[Type, int, str | None] | None:
        """The type where the path's own members start, their index, and the step that gives it."""
        segments, outputs = path.segments, self.workflow.outputs
        if segments[0] in scope.variables:
            return scope.variables[segments[0]], 1, None
        if giver := self.element_names.get(segments[0]):
            return (
                _INDEX if segments[0] == "index" else self._listed_by(giver).element,
                1,
                None,
            )
        if segments[0] == "previous" and self._previous and self.dialect != "display":
            return self._previous, 1, _PREVIOUS
        if self.dialect == "display":
            if segments[:2] not in (_PARAMS, _RESOURCES, _FILES):
                return outputs.of(self.step.name), 0, None
        elif segments[:2] == _PARAMS:
            return outputs.params, 2, None
        elif segments[:2] in _OF_THE_RUN:
            return Type.of({"type": "string"}), 2, None
        elif segments[0] == "run" and (told := "".join(segments[1:2])) in ENDING:
            if self.step.fields.execution == "finalizer":
                may_lack = segments[2:] and not self.step.outcomes <= {"fail", "abort"}
                return ENDING[told], 2, _ERROR if may_lack else None
            hint = "Read it in a finalizer or an 'undo'. For a step's error, read '$settlement'."
            self._refuse(Code.UNKNOWN_ROOT, path, 1, "the run has not ended yet", hint)
            return None
        elif let := self.step.group and self.workflow.let_named(segments[0], self.step):
            return outputs.of(let.name), 0, None
        elif (*(left_out := self._left_out_of(path)), *segments)[:2] == ("run", "last_run"):
            if not self.workflow.is_used:
                return outputs.last_run, 2 - len(left_out), _LAST_RUN
        elif left_out == ("run",):
            return outputs.params, 1, None
        elif (at := self._step_at(path)) is not None and (
            at or left_out or self.dialect == "condition"
        ):
            return self._step_root(path, at)
        elif self.dialect != "condition" and segments[:2] == _FILES:
            self._check_context_file(path)
            return None
        self._unknown_root(path)
        return None

    @property
    def element_names(self) -> Mapping[str, DeclaredStep]:
        return {} if self.dialect == "display" else self.workflow.elements_at(self.step, self.keys)

    @property
    def _previous(self) -> Type | None:
        group = self.workflow.repeat_around(self.step)
        return self.workflow.outputs.by_name(self.workflow.steps[group]) if group else None

    @abstractmethod
    def _listed_by(self, step: DeclaredStep) -> Type:
        """The type of a step's `for_each`, which may be any expression."""

    def _step_root(self, path: Path, at: int) -> tuple[Type, int, str | None] | None:
        workflow, reader = self.workflow, self.step
        is_settlement = path.segments[at : at + 1] == ("$settlement",)
        at += is_settlement
        if at >= len(path.segments):
            if self.dialect == "condition":
                hint = "Write it as in '$settlement.<step>.failed'."
                self._refuse(Code.UNKNOWN_STEP, path, 0, "it names no step", hint)
            return None
        written = path.segments[at]
        name = workflow.step_named(written, reader)
        if written == "previous" and self._previous and not is_settlement:
            return self._previous, at + 1, _PREVIOUS
        if workflow.surely_lacks(name):
            name, guess = written, workflow.nearest_step(written, reader)
            hint = "Name a step that this one depends on." if at else _ROOTS_HINTS["condition"]
            if not at and "item" in self.element_names:
                hint = f"{hint} For a field of the element, write 'item.{name}'."
            if self.keys[0] == "tools" and not at:
                guess = guess or (
                    "args" if name in ("arg", "arguments", "input") else f"args.{name}"
                )
            self._refuse(Code.UNKNOWN_STEP, path, at, f"there is no step '{name}'", hint, guess)
        elif name == reader.name and self._is_question and not is_settlement:
            return workflow.outputs.before_gate(reader), at + 1, None
        elif name in workflow.steps and not self._may_read(name):
            self._not_ancestor(path, at, name)
        elif is_settlement:
            return SETTLEMENT, at + 1, None
        elif name == reader.undoes:
            return workflow.outputs.of_element(workflow.steps[name]), at + 1, None
        elif name in workflow.steps:
            return workflow.outputs.of(name), at + 1, name
        return None

    def _may_read(self, name: str) -> bool:
        workflow, reader = self.workflow, self.step.name
        if workflow.may_be_ancestor(name, of=reader):
            return True
        is_later = name == reader or workflow.dag.is_ancestor(reader, of=name)
        is_finalizer = workflow.steps[name].fields.execution == "finalizer"
        sees_all = self.step.outcomes or (self.is_half_typed and not self.step.is_undo)
        return bool(sees_all) and not (is_later or is_finalizer)

    @property
    def _is_question(self) -> bool:
        """A gate's question is rendered once the step has its output."""
        is_review = self.step.is_gated and self.step.gate_key != "confirm"
        is_auto_gate = is_review and self.step.fields.execution == "auto"
        return self.keys[0] == "gate" or (self.keys[0] == "prompt" and is_auto_gate)

    def _not_ancestor(self, path: Path, at: int, name: str) -> None:
        hint = "Read the output of an earlier step."
        if self._previous and self.step.group == self.workflow.steps[name].parent:
            hint = f"For the round before, read 'previous.{path.segments[at]}'."
        elif self.step.is_undo:
            hint = f"An undo reads '{self.step.undoes}', the steps that it waits for, and 'run'."
        elif self.workflow.origin == "agent" and name != self.step.name:
            hint = f"Add '{name}' to this step's 'depends_on'."
        reason = f"step '{name}' is not an ancestor, so it need not have run yet"
        self._refuse(Code.STEP_NOT_ANCESTOR, path, at, reason, hint)

    def _check_context_file(self, path: Path) -> None:
        name, known = ".".join(path.segments[2:]).removesuffix(".raw"), self.workflow.context
        if name not in known and "workflow_context" not in self.workflow.damaged:
            reason, hint = f"there is no context file '{name}'", "Declare it in 'workflow_context'."
            index = min(2, len(path.segments) - 1)
            self._refuse(Code.UNKNOWN_FIELD, path, index, reason, hint, nearest(name, known))

    def _unknown_root(self, path: Path) -> None:
        root, second = path.segments[0], "".join(path.segments[1:2])
        seconds = {"run": "params", "context": "resources", "workflow": "context"}
        if self.dialect == "display":
            index, guess = 0, None
        elif root == "context" and second in self.workflow.steps:
            index, guess = 1, f"resources.{second}"
        elif root in seconds and second:
            index, guess = (
                1,
                nearest(second, [seconds[root], *(["id", "started_at"] if root == "run" else [])]),
            )
        else:
            known = {"resources": "context.resources"}
            known |= {name: f"params.{name}" for name in self.workflow.outputs.params.names}
            roots = [*self.step.template_params, *seconds, "params", "last_run"]
            roots += [*self.element_names, *(["previous"] if self._previous else [])]
            guess = known.get(root) or nearest(root, roots)
            index, guess = 0, guess or self.workflow.nearest_step(root, self.step)
        reason = f"'{'.'.join(path.segments[: index + 1])}' does not exist here"
        hint = _ONLY_WITHIN.get(root, _ROOTS_HINTS[self.dialect])
        self._refuse(Code.UNKNOWN_ROOT, path, index, reason, hint, guess)

    def _no_member(self, path: Path, index: int, owner: Type) -> None:
        name, holder = path.segments[index], ".".join(path.segments[:index]) or self.step.name
        is_param = (*self._left_out_of(path), *path.segments[:index]) == _PARAMS
        code = Code.UNKNOWN_PARAM if is_param else Code.UNKNOWN_FIELD
        declared = self.workflow.written_key("params_schema")
        reason = f"{declared if is_param else repr(holder)} has no '{name}'"
        hint = f"It has {', '.join(owner.names[:20])}." if owner.names else "It has no fields."
        if not name:
            reason, hint = "one of its names is empty", "Remove the extra dot."
        elif "object" not in owner.kinds:
            reason = f"'{holder}' is {owner}, which has no '{name}'"
            hint = "Use len(...), or an index such as '[0]'."
            hint = hint if "array" in owner.kinds else f"Remove '.{name}'."
        elif owner is SETTLEMENT and name == "failure_kind":
            reason, hint = "'failure_kind' is not supported", "Read 'error.code'."
        guess = self.workflow.speller.nearest(name, owner.names)
        self._refuse(code, path, index, reason, hint, guess)

    def _is_slip(self, path: Path, index: int, owner: Type) -> bool:
        """An open schema admits `dryrun`, and a test of it would quietly find nothing."""
        name, known = path.segments[index], owner.names
        is_tested = self.dialect == "condition" and name not in known and not owner.admits_others
        if not (guess := is_tested and slip_for(name, known, takes_any=True)):
            return False
        reason = f"its schema has '{guess}', and no '{name}'"
        self._refuse(Code.UNKNOWN_FIELD, path, index, reason, "", guess)
        hint = f"{self.faults[-1].hint} If it is another field, declare it in the schema."
        self.faults[-1] = replace(self.faults[-1], hint=hint)
        return True

    def _refuse(
        self, code: Code, path: Path, index: int, reason: str, hint: str, guess: str | None = None
    ) -> None:
        message = f"'{self.label}' reads '{'.'.join(path.segments)}', but {reason}"
        self.report(_UNRESOLVABLE.get(self.dialect, code), path.spans[index], message, hint, guess)
