"""Each condition parses, reads only what will be there, and compares like with like."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.analysis.references import Scope, addresses_in
from realm_compiler.analysis.template_types import Typer
from realm_compiler.checks.misreadings import misreadings
from realm_compiler.declarations.parts import DeclaredStep
from realm_compiler.program.names import own_name
from realm_grammar import expressions as ex
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath
from realm_grammar.spelling import within_few_edits


def check_conditions(workflow: Analysed) -> Iterator[Diagnostic]:
    for step in workflow.to_check:
        for keys, fault in workflow.parsed_conditions(step).items():
            if isinstance(fault, ex.SyntaxFault):
                yield syntax_fault(step, keys, keys[keys[0] == "repeat"], fault)
        if not (conditions := workflow.conditions[step.name]):
            continue
        if step.fields.for_each is None and "for_each" not in step.damaged:
            conditions = [each for each in conditions if each.keys[0] != "where"]
        given = addresses_in(p for each in conditions for p in _presence_tests(each.tree))
        scope, texts = Scope(given=given), dict(step.condition_texts())
        for condition in conditions:
            typer = Typer(workflow, step, condition.keys, "condition")
            typer.expression(condition.tree, scope, lenient=isinstance(condition.tree, ex.Path))
            _check_bare_choices(typer, condition.tree)
            yield from with_misreadings(typer, condition.tree, texts[condition.keys], Scope())
            # One comparison may tell alternatives apart for the next.
            given |= addresses_in(ex.paths_in(condition.tree))


def _check_bare_choices(typer: Typer, tree: ex.Expression) -> None:
    """Every answer to a gate is text, so `when: ask.choice` would let a refusal through."""
    for path in _bare_tests(tree):
        if isinstance(path, ex.Literal) and isinstance(path.value, str):
            message = f"a test in '{typer.label}' is only text, which compares nothing"
            hint = "Write each comparison out, or list the values, as in \"x in ['a', 'b']\"."
            typer.report(Code.COMPARISON_ALWAYS_HOLDS, (path.start, path.end), message, hint)
        if not isinstance(path, ex.Path):
            continue
        silent = Typer(typer.workflow, typer.step, typer.keys, typer.dialect)
        if (type := silent.type_of(path, Scope(), may_be_absent=True)).choice_of and type.values:
            text, at = ".".join(path.segments), (path.start, path.end)
            message = (
                f"a test in '{typer.label}' always holds: '{text}' is any answer, a refusal too"
            )
            hint = f"Write {text} == '{type.values[0]}'. For any answer, write {text} != null."
            typer.report(Code.COMPARISON_ALWAYS_HOLDS, at, message, hint)


def _bare_tests(node: ex.Expression) -> Iterator[ex.Expression]:
    if isinstance(node, ex.Path | ex.Literal):
        yield node
    elif isinstance(node, ex.Binary) and node.operator in ("and", "or"):
        for child in node.children:
            yield from _bare_tests(child)


def syntax_fault(
    step: DeclaredStep, keys: KeyPath, key: object, fault: ex.SyntaxFault
) -> Diagnostic:
    place = step.place(*keys, offsets=(fault.start, fault.end))
    message = f"'{key}' is not a valid condition — {fault.message}"
    return step.fault(Code.CONDITION_SYNTAX, place, message, fault.hint, fault.did_you_mean)


def with_misreadings(
    typer: Typer, tree: ex.Expression, text: str, scope: Scope
) -> Iterator[Diagnostic]:
    """The typer's faults. A misreading explains one at its place, or else is one itself."""
    step, faults = typer.step, typer.faults
    silent = Typer(typer.workflow, step, typer.keys, typer.dialect)
    type_of = partial(silent.type_of, scope=scope, may_be_absent=True)

    def is_name(word: str) -> bool:
        workflow = typer.workflow
        root, dot, _ = word.partition(".")
        if dot:
            # A misspelt name must not pass for text, or `a != reveiw.author` would always hold.
            roots = ("params", "run", "previous", "args", *typer.element_names)
            near = (*roots, *filter(None, [workflow.nearest_step(root, step)]))
            return root in roots or bool(within_few_edits(root, map(own_name, near)))
        is_earlier = workflow.may_be_ancestor(workflow.step_named(word, step), of=step.name)
        return bool(word in typer.element_names or is_earlier or workflow.let_named(word, step))

    for found in misreadings(tree, text, type_of, is_name):
        place = step.place(*typer.keys, offsets=found.offsets)
        if any(fault.place == place for fault in faults):
            faults = [
                replace(f, hint=found.hint, fix=()) if f.place == place else f for f in faults
            ]
        elif found.is_sure:
            message = f"in '{typer.label}', {found.message}"
            yield step.fault(Code.CONDITION_MISREAD, place, message, found.hint)
    yield from faults


def _presence_tests(node: ex.Expression) -> Iterator[ex.Path]:
    match node:
        case ex.Path():
            yield node
        case ex.Not() | ex.Binary("and" | "or"):
            for child in node.children:
                yield from _presence_tests(child)
        case ex.Is(ex.Path() as path, "defined" | "undefined" | "none"):
            yield path
        case ex.Binary(left=ex.Path() as path) if ex.is_null_test(node):
            yield path
