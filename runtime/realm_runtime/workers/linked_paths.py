"""Holds a tool rule's `under` to where paths really lead.

The interpreter has no disk, so it judges a path as it is written. This check can only refuse more,
and therefore the interpreter still accepts the record of every call that is made.
"""

from functools import partial

from realm_compiler.program.settings import ToolRule
from realm_grammar import expressions as ex
from realm_grammar.conditions import compiled, value_of
from realm_grammar.evaluation.strict import combined, decided
from realm_grammar.values import JsonObject
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.scope import Visible
from realm_runtime.interpreter.state import RunState
from realm_runtime.tools.disk import ServerDisk, View


def rule_escaped(
    run: RunState, work: Work, rule: ToolRule, arguments: JsonObject, disk: ServerDisk
) -> str | None:
    """The condition that lets the call through as it is written, and not once links are followed.

    The interpreter would not record a question that no written path asks for, so a call that
    gets round `ask` is refused too.
    """
    data = Visible(run, work, arguments=arguments)
    passing = [("allow", text, True) for text in rule.allow]
    if isinstance(rule.ask, str):
        passing.append(("ask", rule.ask, False))
    for key, text, wanted in passing:
        tree = compiled(text)
        if _tests_a_path(tree) and decided(tree, data) is wanted:
            on_disk = (combined(tree, partial(_test, data, view)) for view in disk.views())
            if any(found is not wanted for found in on_disk):
                return f"{key}: {text}"
    return None


def _tests_a_path(node: ex.Expression) -> bool:
    is_one = isinstance(node, ex.Binary) and node.operator == "under"
    return is_one or any(map(_tests_a_path, node.children))


def _test(data: Visible, view: View, node: ex.Expression) -> bool | None:
    as_written = decided(node, data)
    if as_written is None or not _tests_a_path(node):
        return as_written
    if not (isinstance(node, ex.Binary) and node.operator == "under"):
        return None  # The test is buried in a calculation, which is not followed on the disk.
    if any(map(_tests_a_path, node.children)):
        return None
    path, folders = (value_of(side, data) for side in node.children)
    listed = folders if isinstance(folders, list) else [folders]
    found = {view.is_under(path, folder) for folder in listed}
    return True in found or (None if None in found else False)
