"""Each template, and each expression of a map, parses, and reads only what will be there."""

import re
from collections.abc import Iterator

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.analysis.references import Dialect, Scope
from realm_compiler.analysis.template_types import Typer
from realm_compiler.checks.shell_words import outside_raw_blocks
from realm_compiler.declarations.parts import DeclaredStep
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath
from realm_grammar.expressions import SyntaxFault
from realm_grammar.templates import Template, filter_faults

_OPEN_COMMENT = re.compile(r"(?<!\$)\{#(?=[\s-])")


def check_templates(workflow: Analysed) -> Iterator[Diagnostic]:
    for step in (*workflow.to_check, workflow.outputs_block):
        for keys, template in step.templates.items():
            yield from template_faults(workflow, step, keys, template)


def template_faults(
    workflow: Analysed, step: DeclaredStep, keys: KeyPath, template: Template | SyntaxFault
) -> list[Diagnostic]:
    typer = Typer(workflow, step, keys, _dialect(step, keys))
    if isinstance(template, SyntaxFault):
        is_formula = typer.dialect == "input_map"
        kind = "expression" if is_formula else "template"
        code = Code.INVALID_INPUT_MAP if is_formula else Code.TEMPLATE_SYNTAX
        message = f"'{typer.label}' is not a valid {kind} — {template.message}"
        at = template.start, template.end
        typer.report(code, at, message, template.hint, template.did_you_mean)
        return typer.faults
    for fault in filter_faults(template):
        at, message = (fault.start, fault.end), f"in '{typer.label}', {fault.message}"
        typer.report(Code.INVALID_FILTER, at, message, fault.hint, fault.did_you_mean)
    text = outside_raw_blocks(template.text)
    if opening := _OPEN_COMMENT.search(text, text.rfind("#}") + 1):
        message = f"'{typer.label}' is not a valid template — '{{#' is never closed"
        hint = "Close the comment with '#}', or put it in {% raw %}...{% endraw %}."
        typer.report(Code.TEMPLATE_SYNTAX, opening.span(), message, hint)
    if typer.dialect == "input_map":
        typer.formula(template, lenient="$first" in keys)
    else:
        typer.body(template.body, Scope())
    return typer.faults


def _dialect(step: DeclaredStep, keys: KeyPath) -> Dialect:
    return (
        "input_map" if keys in step.formulas else "display" if keys[0] == "display" else "template"
    )
