"""This module lists each effect of a plan, with the untrusted text that can shape it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from posixpath import normpath

from realm_compiler.files.lock import LOCK_NAME, argument_names
from realm_compiler.program import actions
from realm_compiler.program.plan import Step
from realm_compiler.program.settings import Command, ToolRule
from realm_compiler.schemas.types import Type
from realm_compiler.taint.expressions import of_map, of_template
from realm_compiler.taint.steps import Flows
from realm_compiler.taint.values import Value, carries_text, mixed
from realm_grammar import expressions as ex
from realm_grammar.conditions import compiled

_GATE = "Have a person see it first: add 'confirm: true' to this step."
_CONFINE = "It may run what the model wrote, with your rights. Give this step a 'sandbox'."
_NO_TEXT = "Or narrow a field to an enum or a number, or mark a param 'x-trusted: true'."


@dataclass(frozen=True, slots=True)
class Effect:
    keys: tuple[str, ...]
    """These keys lead to it within its step."""
    name: str
    inputs: dict[str, Value]
    """Each is under the name of its argument."""
    hint: str = f"{_GATE} {_NO_TEXT}"


def effects_of(flows: Flows, step: Step) -> Iterator[Effect]:
    lookup = flows.lookup(step)
    if isinstance(call := step.action, actions.Call) and _input_shapes_effect(flows, step, call):
        mapped = {name: of_map(each, lookup) for name, each in (step.arguments or {}).items()}
        yield Effect((call.key,), f"the {call.noun} '{call.name}'", mapped)
    if command := step.program:
        texts = {f"argv[{n}]": word for n, word in enumerate(command.argv)}
        texts |= {"cwd": command.cwd, "stdin": command.stdin}
        texts |= {f"env.{name}": text for name, text in command.env.items()}
        inputs = {name: of_template(text, lookup) for name, text in texts.items()}
        yield Effect((step.program_key,), f"the {step.program_key} '{command.argv[0]}'", inputs)
        if not step.sandbox and (edited := _edited_for(flows, step, command)):
            name = f"the {step.program_key} '{command.argv[0]}', which has no sandbox"
            yield Effect((step.program_key,), name, {"its files": mixed(edited)}, _CONFINE)
    if step.sandbox:
        inputs = {text: of_template(text, lookup) for text in step.sandbox.folders}
        yield Effect(("sandbox",), "the sandbox", inputs)
    for id in step.server_ids:
        tags = flows.plan.workflow_of(step.name).servers[id].param_tags
        inputs = {tag: of_template(tag, lookup) for tag in tags}
        yield Effect(("mcp_servers", id), f"the server '{id}'", inputs)
    for tool in () if step.acts else step.tool_labels:
        rule = step.rule_for(tool) or ToolRule(tool=tool)
        if "effect" in flows.labels(step, tool) and rule.ask is not True:
            yield _of_model(flows, step, rule)


def _edited_for(flows: Flows, step: Step, command: Command) -> list[Value]:
    """Give the files that a model can have edited by then, and that the command may meet."""
    edited = []
    for editor in flows.with_tools:
        is_later = flows.plan.is_ancestor(step.name, of=editor.name)
        folders = () if is_later else _editable(flows, editor, command)
        homes = [PurePosixPath(flows.plan.path_of(it.name)).parent for it in (step, editor)]
        if any(_may_meet(command, folder, *homes) for folder in folders):
            told = mixed([flows.told[editor.name], *flows.sources(editor).values()])
            label = f"files that the model of '{editor.name}' can edit"
            if told.makers or not flows.only_events:
                edited.append(Value(flows.bit(editor), (told,), label))
    return edited


def _editable(flows: Flows, editor: Step, command: Command) -> Iterator[str]:
    """Of a server with no sandbox, only the folder that it is given is known."""
    for tool in (it for it in editor.tool_labels if "effect" in flows.labels(editor, it)):
        server = flows.plan.workflow_of(editor.name).servers.get(tool.partition(":")[0])
        if sandbox := server.sandbox if server else editor.sandbox:
            yield from sandbox.write
        elif server and command.cwd:
            yield from {command.cwd}.intersection(server.args)


def _may_meet(command: Command, folder: str, home: PurePosixPath, editors: PurePosixPath) -> bool:
    """Of a path with a value in it, only the folders before that value are known."""

    def known(start: PurePosixPath, path: str) -> PurePosixPath:
        return PurePosixPath(normpath(start / re.sub(r"[^/]*\{.*", "", path, flags=re.DOTALL)))

    edited, cwd = known(editors, folder), known(home, command.cwd)
    is_unknown = cwd.is_absolute() != edited.is_absolute() or ".." in (*cwd.parts, *edited.parts)
    is_named = any(edited.name in word for word in command.argv)
    return is_unknown or is_named or cwd.is_relative_to(edited) or edited.is_relative_to(cwd)


def _input_shapes_effect(flows: Flows, step: Step, call: actions.Call) -> bool:
    """A handler is the project's own code, which the audit trusts with any input."""
    if isinstance(call, actions.Tool):
        return "effect" in flows.labels(step, call.name)
    return call.takes_input and not (call.only_reads or isinstance(call, actions.Handler))


def _of_model(flows: Flows, step: Step, rule: ToolRule) -> Effect:
    sources = flows.sources(step)
    if 1 in (rule.max_calls, step.max_tool_calls):
        sources.pop(rule.tool, None)
    told = mixed([flows.told[step.name], *sources.values()])
    chosen = Value(flows.bit(step) if told.makers else 0, (told,), f"the model of '{step.name}'")
    inputs = {name: of_map(each, flows.lookup(step)) for name, each in rule.bind.items()}
    pinned = flows.pinned(step, rule.tool)
    schema = pinned.input_schema if pinned else None
    # Only a rule has a call checked against the tool's schema.
    names = argument_names(schema) if schema and step.rule_for(rule.tool) else None
    for name in names or ():
        member = Type.of(schema).member(name)
        if name not in inputs and (not member or carries_text(member.type)):
            held = (_held_to(compiled(text), name, flows, step) for text in rule.allow)
            inputs[name] = min(
                (each for each in held if each), key=lambda each: each.makers, default=chosen
            )
    hint = "Add 'ask: true', or hold each such argument by 'bind', or by 'allow' to a trusted list."
    if rule.tool in step.built_in:
        inputs["any"] = chosen
        hint = "Only its sandbox holds it. To have a person see each call, add 'ask: true'."
    elif names is None:
        inputs["any other" if inputs else "any"] = chosen
        if not pinned:
            hint += f" Without {LOCK_NAME}, its arguments are not known: run 'realm lock'."
    return Effect(("tools", rule.tool), f"the tool '{rule.tool}'", inputs, hint)


def _held_to(node: ex.Expression, argument: str, flows: Flows, step: Step) -> Value | None:
    """Return what the argument must be taken from, if the condition leaves it no other text."""
    own = ("args", argument)
    match node:
        case ex.Binary("and" | "or"):
            sides = [_held_to(side, argument, flows, step) for side in node.children]
            held = [each for each in sides if each]
            return mixed(held) if len(held) > (node.operator == "or") else None
        case ex.Not(ex.Path(segments)) if segments == own:
            return mixed([])
        case ex.Binary(
            "==" | "in" | "subset_of" | "<" | "<=" | ">" | ">=", ex.Path(segments), other
        ) if segments == own:
            pass
        case ex.Binary("==", other, ex.Path(segments)) if segments == own:
            pass
        case _:
            return None
    paths = [path.segments for path in ex.paths_in(other)]
    if any(path[0] == "args" for path in paths):
        return None
    return mixed(map(flows.lookup(step), paths))
