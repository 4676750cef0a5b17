"""Writes a plan back out as the documents that would compile to it."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from realm_compiler.files.project import real_path
from realm_compiler.files.project_files import ProjectFiles
from realm_compiler.program.names import UNDO, WITH, is_let, join_of, member_of, own_name, scopes_of
from realm_compiler.program.plan import Plan, Step
from realm_grammar.values import JsonObject, thaw

_OF_A_WORKFLOW = ("id", "name", "version", "description", "params_schema", "outputs", "trigger")
_OF_AN_ENTRY = ("description", "trigger_rule", "recovers", "when")
_OF_AN_END = ("for_each", "as", "where", "once_by", "max_items", "on_item_failure", "max_failures")
_OF_A_CREATED_STEP = ("description", "input_schema", "structured_output", "for_each")


class PlanFiles(ProjectFiles):
    """A plan's documents, as if they lay in its folder. Only a lock file is read from disk."""

    def __init__(self, plan: Plan, folder: Path) -> None:
        self.of_parts = {path: real_path(folder / (path or "plan.realm")) for path in plan.parts}
        self._texts: dict[Path, str] = {}
        super().__init__(self.of_parts[""], self._texts)
        self._plan = plan
        self._write("", (step for step in plan.step_list if not scopes_of(step.name)))

    def find(self, written: str, path: Path, what: str) -> Path:
        return real_path(path)

    def has(self, path: Path) -> bool:
        return real_path(path) in self._texts

    def _write(self, path: str, steps: Iterable[Step]) -> None:
        part, file = self._plan.parts[path], self.of_parts[path]
        beside = f"{file.name}.files"
        named = {f"{beside}/{name}.md": text for name, text in part.profiles.items()}
        named |= {f"{beside}/{name}.txt": text for name, text in part.context.items()}
        self._texts |= {real_path(file.parent / name): text for name, text in named.items()}
        document = _top_level(part, beside) | {"steps": self._entries(path, steps)}
        self._texts[file] = json.dumps(document)

    def _entries(self, path: str, steps: Iterable[Step]) -> JsonObject:
        written = (step for step in steps if not (step.is_scaffolding or step.undoes))
        return {own_name(step.name): self._entry(path, step) for step in written}

    def _entry(self, path: str, step: Step) -> JsonObject:
        if step.execution == "join":
            return self._group(path, step)
        keys = _step_keys(step) | self._dependencies(step)
        if undo := self._plan.steps.get(step.name + UNDO):
            keys["undo"] = {key: it for key, it in _step_keys(undo).items() if key != "execution"}
        return keys

    def _dependencies(self, step: Step) -> JsonObject:
        named = [own_name(n) for n in step.counted if not self._plan.steps[n].is_scaffolding]
        return {"depends_on": named} if named else {}

    def _group(self, path: str, end: Step) -> JsonObject:
        """Of a loop, only the first round is needed."""
        steps, rounds = self._plan.steps, end.round.number if end.round else 0
        entry = steps[join_of(end.name, 0)]
        first = steps[join_of(end.name, 1)] if rounds > 1 else end
        members = [steps[name] for name in first.depends_on[1:]]
        group = _only(_step_keys(entry), _OF_AN_ENTRY) | self._dependencies(entry)
        group |= _only(_step_keys(end), _OF_AN_END)
        if end.uses:
            self._write(end.uses, members)
            way = os.path.relpath(self.of_parts[end.uses], self.of_parts[path].parent)
            given = steps[member_of(end.name, WITH)].output_map
            return group | {"uses": Path(way).as_posix(), "with": given}
        lets = (each.output_map for each in members if is_let(each.name))
        group["let"] = {name: value for each in lets for name, value in each.items()}
        if rounds:
            group["repeat"] = {"max": rounds, "until": end.until or None}
        return group | {"steps": self._entries(path, members), "outputs": end.outputs}


def created_arguments(plan: Plan) -> JsonObject:
    """What an assistant sent for this plan, without the checks, which are the operator's."""
    steps = [
        {"id": step.name, "depends_on": list(step.depends_on)}
        | _only(_step_keys(step), _OF_A_CREATED_STEP)
        for step in plan.step_list
        if not step.required_check
    ]
    return {"steps": steps}


def _top_level(plan: Plan, beside: str) -> JsonObject:
    return _only(plan.to_json(), _OF_A_WORKFLOW) | {
        "protocol": {"quick_start": plan.quick_start, "rules": plan.rules},
        "profiles_dir": beside,
        "events": {name: {} for name in plan.awaited_events} | thaw(plan.events),
        "limits": dict(plan.limits) or None,
        "context_wrapper": plan.context_wrapper,
        "workflow_context": {
            name: {"source": {"path": f"{beside}/{name}.txt"}} for name in plan.context
        },
        "mcp_servers": [s.to_json() | {"transport": s.transport} for s in plan.mcp_servers],
        "services": {
            each.name: _only(each.to_json(), ("adapter", "trust", "rate_limit"))
            for each in plan.service_list
        },
    }


def _step_keys(step: Step) -> JsonObject:
    """A plan leaves out defaults, and those that a file must state are put back."""
    keys: JsonObject = thaw(step.to_json())
    for key in ("name", "depends_on", "optional", "round", "tool_rules", "names_read", "extras"):
        keys.pop(key, None)
    keys.pop("built_in", None)
    if keys.pop("is_plain_text", False):
        keys.pop("input_schema", None)
    if step.sandbox:
        keys["sandbox"]["read"] = list(step.sandbox.read)
    if step.item_name:
        keys["as"] = keys.pop("item_name")
    if step.gate:
        gate = keys.pop("gate") | {"choices": step.gate.choices}
        keys["confirm" if gate.pop("before", False) else "gate"] = gate
    if step.retry and step.execution != "agent":
        keys["retry"]["max_attempts"] = step.retry.max_attempts
    if step.uses_service is not None:
        keys["service_method"] = step.service_method
    if step.tools:
        keys["tools"] = [
            rule.to_json() if (rule := step.rule_for(tool)) else tool for tool in step.tools
        ]
    if step.wait:
        keys["wait"] = f"{max(step.wait, 0.001):.3f}s"
    if step.wait_for and (seconds := step.wait_for.get("timeout")):
        keys["wait_for"]["timeout"] = f"{max(seconds, 0.001):.3f}s"
    return keys


def _only(fields: JsonObject, keys: Iterable[str]) -> JsonObject:
    return {key: fields[key] for key in keys if key in fields}
