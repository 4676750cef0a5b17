"""Follows untrusted text through a plan, once, in order."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial, reduce
from operator import and_, or_
from typing import assert_never

from realm_compiler.files.lock import PinnedTool, Pins
from realm_compiler.program import actions
from realm_compiler.program.names import WITH, Scope, join_of, own_name, unnumbered
from realm_compiler.program.plan import Plan, Step
from realm_compiler.program.resolving import Names, Reference
from realm_compiler.schemas.types import Type
from realm_compiler.taint.approvals import approved_by, can_refuse
from realm_compiler.taint.expressions import Lookup, of_map, of_template
from realm_compiler.taint.values import (
    CLEAN,
    Approval,
    Value,
    either,
    list_of,
    mixed,
    narrowed,
    of_element,
    record,
    without,
)
from realm_grammar.conditions import compiled
from realm_grammar.expressions import paths_in
from realm_grammar.values import Json
from realm_grammar.vocabulary import EDIT, READ

ERROR_OF_RUN = "run.error.message"
_JUDGED_APART = (actions.Handler, actions.Tool, actions.Command)
_PRINTED = Type.record({"exit_code": "integer", "stdout": "string", "stderr": "string", "data": {}})


class Flows:
    def __init__(self, plan: Plan, pins: Mapping[str, Pins], only_events: bool) -> None:
        """`pins` are by the path of each used workflow. With `only_events`, all else is trusted."""
        self.plan, self._pins, self.only_events = plan, pins, only_events
        self._at_start = 1 << len(plan.steps)
        self.params = CLEAN if only_events else _params(plan.params_schema, Value(self._at_start))
        self.outputs: dict[str, Value] = {}
        self.approved: dict[str, int] = {}
        """For each step: those whose text a person has let through whenever it runs."""
        self.told: dict[str, Value] = {}
        """For each agent step: all that its model is shown."""
        self.with_tools = [step for step in plan.step_list if step.tools]
        self._seen: dict[str, Value] = {}
        self._errors: dict[str, Value] = {}
        self._passed: dict[str, int] = {}
        """As `approved`, but without the step's own gate."""
        self._asked: dict[str, dict[str, int]] = {}
        """The gates whose refusal stops a step's followers, each with the steps that it covers."""
        self._testers: dict[str, int] = {}
        """For each gate, the steps that may run after its refusal because they test it."""
        self._items: dict[str, Value] = {}
        self._unconditional: set[str] = set()
        self._rounds: dict[str, list[tuple[Step, Value]]] = {}
        self._of_one: dict[str, Value] = {}
        """A step's output, or that of one element if it has a `for_each`."""
        # A finalizer sees every step.
        for name in sorted(plan.dag.order, key=lambda name: plan.steps[name].is_finalizer):
            self._follow(plan.steps[name])

    def bit(self, step: Step) -> int:
        return 1 << self.plan.dag.position[step.name]

    def pinned(self, step: Step, tool: str) -> PinnedTool | None:
        return self._pins[self.plan.path_of(step.name)].tools.get(tool)

    def labels(self, step: Step, tool: str) -> Sequence[str]:
        if tool in step.built_in:
            can_act = step.sandbox and (step.sandbox.write or step.sandbox.network)
            acts = ["effect"] if can_act and tool != READ else []
            return acts if tool == EDIT else ["untrusted", *acts]
        server, _, name = tool.partition(":")
        pinned = self.pinned(step, tool)
        usual = ["untrusted"] if pinned and pinned.read_only else ["untrusted", "effect"]
        labels: Sequence[str] = (
            self.plan.workflow_of(step.name).servers[server].labels.get(name, usual)
        )
        return labels

    def lookup(self, step: Step, inside: Scope | None = None) -> Lookup:
        names = Names.of(self.plan, step.name)
        return partial(self._at, step, names.inside(inside) if inside else names)

    def _before_elements(self, step: Step, reader: Step | None = None) -> Lookup:
        return partial(self._at, reader or step, Names.of(self.plan, step.name, has_element=False))

    def _at(self, step: Step, names: Names, segments: Sequence[str]) -> Value:
        return self._value(step, names.resolve(segments), ".".join(segments))

    @cached_property
    def _error_of_run(self) -> Value:
        errors = (it for name, it in self._errors.items() if not self.plan.steps[name].is_finalizer)
        return record({"message": mixed(errors).called(ERROR_OF_RUN)})

    def _value(self, step: Step, reference: Reference | None, written: str = "") -> Value:
        match reference:
            case Reference("params", _, path):
                return self.params.at(*path).called(written or "run.params")
            case Reference("run", _, ("last_run", *path)):
                outputs = Value(self._at_start).called("last_run.outputs")
                return record({"outputs": outputs}).at(*path)
            case Reference("run", _, ("error", *path)):
                return self._error_of_run.at(*path)
            case Reference("output", step.undoes, path) if step.undoes:
                return self._of_one[step.undoes].at(*path).called(".".join([step.undoes, *path]))
            case Reference("output" | "settlement", None):
                return self._seen[step.name]
            case Reference("settlement", str(name), path):
                error = self._errors.get(name, CLEAN).called(f"the error of '{name}'")
                return record({"error": error}).at(*path)
            case Reference("output" | "previous" as source, str(name), path):
                shown = "run.params" if name.endswith(f".{WITH}") else name
                label = ".".join([shown if source == "output" else source, *path])
                return self.outputs.get(name, CLEAN).at(*path).called(label)
            case Reference("item", str(name), path):
                return self._items.get(name, CLEAN).at(*path).called(written or "item")
        return CLEAN

    def _follow(self, step: Step) -> None:
        is_entry = step.is_entry
        closes = step.is_join and not is_entry
        earlier = map(self._left_by, list(self.outputs) if step.on_outcome else step.depends_on)
        self._seen[step.name] = mixed(value for pair in earlier for value in pair)
        self._note_tests(step)
        self._passed[step.name] = self._at_close(step) if closes else self._before(step)
        covers = self._covered_by(step) if step.gate else 0
        is_confirmed = step.gate is not None and step.gate.before and can_refuse(step.gate)
        self.approved[step.name] = self._passed[step.name] | (covers if is_confirmed else 0)
        if (
            not closes
            and (
                lister := self.plan.steps[step.round.group] if step.round and is_entry else step
            ).for_each
        ):
            self._list(lister, step)
        unchecked = self._closed(step) if closes else CLEAN if is_entry else self._made_by(step)
        output = unchecked if step.is_join else _checked(step, unchecked)
        if step.gate:
            said = {"choice": Value(approval=Approval(covers, step.gate))}
            output = record(said | {"data": output.at("data"), "note": output.at("note")}, output)
            if can_refuse(step.gate) and not step.for_each:
                self._asked[step.name] = {unnumbered(step.name): covers}
        self._of_one[step.name] = output
        # An error may quote anything that the step saw or got.
        got = self._made(step, [self._own_sources(step)])
        errors = self._errors[step.name] = mixed([output, unchecked, self._seen[step.name], got])
        if step.for_each:
            failures = (
                list_of(record({"error": errors})) if step.on_item_failure == "continue" else CLEAN
            )
            output = without(output, self._asked_of_elements(step))
            rows = list_of(mixed([self._items.get(step.name, CLEAN), output, failures]))
            output = record({"results": list_of(of_element(output)), "failures": failures})
            if self.plan.readers.is_read(step.name, "rows"):
                output = record({"rows": rows}, output)
        self.outputs[step.name] = output

    def _covered_by(self, gate: Step) -> int:
        own = 0 if gate.asks_first else self.bit(gate)
        return self.plan.dag.ancestor_bits(gate.name) | own | self._at_start

    def _note_tests(self, step: Step) -> None:
        readers = self.plan.readers
        within = readers.tested_within(step.name.rpartition(".")[0]) if step.is_scaffolding else ()
        own = (g for g in readers.tested_by(step.name) if True in readers.runs_after(step.name, g))
        for gate in (*own, *within):
            self._testers[gate] = self._testers.get(gate, 0) | self.bit(step)

    def _obeyed(self, step: Step, dependency: str) -> int:
        """What the dependency's gates cover, unless a test of the choice may let the step run."""
        dag = self.plan.dag
        since = (dag.ancestor_bits(step.name) | self.bit(step)) & ~dag.ancestor_bits(dependency)
        since &= ~self.bit(self.plan.steps[dependency])
        asked = self._asked.get(dependency, {})
        # In a group, the refusal at any gate may have kept another from being asked.
        gates = self._testers if self.plan.steps[dependency].is_join else asked
        if not asked or any(since & self._testers.get(gate, 0) for gate in gates):
            return 0
        return reduce(or_, asked.values())

    def _asked_of_elements(self, end: Step) -> int:
        """A refused element has no result, unless the group's `outputs` give the choice."""
        if not end.is_join or self.plan.readers.given_out_by(end):
            return 0
        asked = (self._asked.get(name, {}) for name in self._sure_members(end))
        return reduce(or_, (covers for each in asked for covers in each.values()), 0)

    def _sure_members(self, end: Step) -> set[str]:
        """The steps that have run, unless a gate refused, whenever their group completes."""
        members = end.depends_on[1:]
        recovers = any(self.plan.steps[name].trigger_rule != "all_success" for name in members)
        return set() if recovers else self._unconditional.intersection(members)

    def _left_by(self, name: str) -> tuple[Value, ...]:
        """A used workflow's steps see nothing that came before its `with`."""
        is_with = self.plan.has_groups and own_name(name) == WITH
        return (self.outputs[name],) if is_with else (self.outputs[name], self._seen[name])

    def _list(self, lister: Step, reader: Step) -> None:
        listed = of_map(lister.for_each, self._before_elements(lister, reader))
        item = self._items[lister.name] = listed.at(None)
        names = ("item", lister.item_name)

        def of_item(segments: Sequence[str]) -> Value:
            return item.at(*segments[1:]) if segments[0] in names else CLEAN

        self._items[lister.name] = without(
            item, approved_by(lister.where, of_item, of_element=True)
        )

    def _before(self, step: Step) -> int:
        if step.undoes:  # A refusal at its step's own gate is just what calls for it.
            return self.approved[step.undoes]
        done = [self._passed[name] | self._obeyed(step, name) for name in step.counted]
        combine = {"all_success": or_, "one_success": and_}.get(step.trigger_rule)
        around = (self.approved[join_of(s.group, 0)] for s in self.plan.scopes(step.name))
        own = approved_by(
            (*step.when, *step.preconditions, *step.abort_unless), self._before_elements(step)
        )
        is_sure = self._unconditional.issuperset(
            n for n in step.depends_on if not self.plan.steps[n].is_scaffolding
        )
        if is_sure and step.trigger_rule == "all_success" and not step.when:
            self._unconditional.add(step.name)
        return reduce(or_, around, own | (reduce(combine, done) if combine and done else 0))

    def _at_close(self, end: Step) -> int:
        """A plain group that completes has passed each guard that nothing in it could skip."""
        entry = join_of(end.round.group if end.round else end.name, 0)
        sure = () if end.round or end.for_each else self._sure_members(end)
        asked = {gate: c for name in sure for gate, c in self._asked.get(name, {}).items()}
        self._asked[end.name] = asked
        # A step after an inner gate may have been skipped, and the group completes all the same.
        inner = reduce(or_, asked.values(), 0)
        return reduce(or_, (self._passed[name] & ~inner for name in sure), self._passed[entry])

    def _closed(self, end: Step) -> Value:
        members = (name for name in end.depends_on[1:] if own_name(name) != WITH)
        output = record({own_name(name): self.outputs[name] for name in members})
        if not end.round:
            return (
                output
                if end.outputs is None
                else of_map(end.outputs, self.lookup(end, Scope(end.name)))
            )
        until = approved_by(end.until, self._before_elements(end))
        converged = {"converged": Value(approval=Approval(until))}
        output = self._last_round(end, record(converged, output))
        readers, approval = self.plan.readers, output.at("converged").approval
        if approval and not (end.is_scaffolding or readers.is_read(end.name, "converged")):
            tested = readers.tested_by_until(end)
            self._asked[end.name] = (
                dict.fromkeys(tested, approval.covers) if len(tested) == 1 else {}
            )
        return output

    def _last_round(self, end: Step, output: Value) -> Value:
        """Any round may be the last. What came after its gate is not covered by a later round's."""
        assert end.round is not None
        group, dag = end.round.group, self.plan.dag
        self._rounds[end.name] = [*self._rounds.get(end.depends_on[0], ()), (end, output)]
        rounds = self._rounds[end.name]
        openers = [dag.ancestor_bits(join.depends_on[0]) for join, _ in rounds[1:]]

        def approve(approvals: list[Approval]) -> Approval:
            pairs = zip(approvals, [0, *openers], strict=True)
            covers = reduce(or_, (each.covers & ~before for each, before in pairs))
            is_all = all(each.covers for each in approvals)
            return replace(approvals[-1], covers=covers if is_all else 0)

        outputs = [each for _, each in rounds]
        if end.outputs is not None:
            outputs = [
                record(
                    {"converged": each.at("converged")},
                    of_map(end.outputs, self.lookup(end, Scope(group, number))),
                )
                for number, each in enumerate(outputs, 1)
            ]
        last = either(outputs, approve)
        if not self.plan.readers.is_read(group, "history") or self.plan.has_own_history(group):
            return last
        return record({"history": list_of(mixed(outputs))}, last)

    def _made_by(self, step: Step) -> Value:
        lookup = self.lookup(step)
        match action := step.action:
            case actions.Guard(conditions):
                paths = (path for text in conditions for path in paths_in(compiled(text)))
                return mixed(lookup(path.segments) for path in paths)
            case actions.Agent():
                self.told[step.name] = self._prompt(step, lookup)
                output = self._made(step, [self.told[step.name], self._own_sources(step)])
            case actions.Handler():
                seen = [self._seen[step.name], lookup(["run", "params"]), lookup(["item"])]
                output = self._made(step, seen)
            case actions.Command():
                output = narrowed(self._made(step, [self._own_sources(step)]), _PRINTED)
            case actions.Call() if self.only_events:  # An event may choose what is fetched.
                output = self._made(step, [of_map(step.arguments or {}, lookup)])
            case actions.Call() | actions.WaitFor():
                output = self._made(step, [self._own_sources(step)])
            case actions.Map(mapping) if mapping is not None:
                output = of_map(mapping, lookup)
            case actions.Map() | actions.Wait() | actions.Join():
                output = self._passed_on(step)
            case _:
                assert_never(action)
        return output

    def _made(self, step: Step, inputs: Iterable[Value]) -> Value:
        given = mixed(inputs)
        return Value(self.bit(step), (given,)) if given.makers else CLEAN

    def _own_sources(self, step: Step) -> Value:
        return mixed(self.sources(step).values())

    def sources(self, step: Step) -> dict[str, Value]:
        """The untrusted results that the step itself gets, by the tool or the kind of call."""
        if isinstance(step.action, actions.WaitFor):
            return {"event": Value(self.bit(step), label=f"the event '{step.action.event}'")}
        if self.only_events:
            return {}
        called = {
            tool: f"the tool '{tool}'"
            for tool in step.tool_labels
            if "untrusted" in self.labels(step, tool)
        }
        if command := step.program:
            called["command"] = f"the command '{command.argv[0]}'"
        # Whatever else a step may come to call is outside, and so is not trusted.
        if isinstance(call := step.action, actions.Call) and not isinstance(call, _JUDGED_APART):
            called[call.noun] = f"the {call.noun} '{call.name}'"
        labels = {key: f"a result of {what}" for key, what in called.items()}
        if step.attachments:
            labels["attachments"] = "an attached file"
        return {key: Value(self.bit(step), label=label) for key, label in labels.items()}

    def _prompt(self, step: Step, lookup: Lookup) -> Value:
        if step.prompt is not None:
            return of_template(step.prompt, lookup)
        shown = Names.of(self.plan, step.name).default_prompt()
        return mixed(self._value(step, each) for each in shown)

    def _passed_on(self, step: Step) -> Value:
        match Names.of(self.plan, step.name).passed_on():
            case [item, _]:
                return either([found := self._value(step, item), record({"item": found})])
            case [only]:
                return self._value(step, only)
        return CLEAN


def _checked(step: Step, output: Value) -> Value:
    """Give what is left of the text once the output has passed the step's schemas."""
    schemas = [step.output_schema, step.input_schema if step.execution == "agent" else None]
    parts = [(schema, schema) for schema in schemas if schema is not None]
    return narrowed(output, Type.of_all(parts)) if parts else output


def _params(schema: Json, untrusted: Value) -> Value:
    type = Type.of_all([(True, {"type": "object"}), (schema, schema)])
    return narrowed(_unless_trusted(type, untrusted), type)


def _unless_trusted(type: Type, untrusted: Value, depth: int = 0) -> Value:
    if all(True in option.keyword("x-trusted") for option in type.options):
        return CLEAN
    if depth > 4:
        return untrusted
    inner = partial(_unless_trusted, untrusted=untrusted, depth=depth + 1)
    if type.kinds == {"array"}:
        return list_of(inner(type.element))
    members = {name: inner(found.type) for name in type.names if (found := type.member(name))}
    is_closed = type.kinds <= {"object", "null"} and not _has_other_keys(type)
    return record(members, CLEAN if is_closed else untrusted) if members else untrusted


def _has_other_keys(type: Type) -> bool:
    return type.admits_others or not all(option.is_closed for option in type.options)
