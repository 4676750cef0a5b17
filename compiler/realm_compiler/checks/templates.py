"""Each template parses, uses filters rightly, and reads only what will be there."""

import re
from collections.abc import Iterator

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.analysis.references import Scope
from realm_compiler.analysis.template_types import TemplateTyper
from realm_compiler.declared import DeclaredStep
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath
from realm_grammar.expressions import SyntaxFault
from realm_grammar.templates import Template, filter_faults

_COMMENT = re.compile(r"\{#-?\s[^#]{0,2000}\s-?#\}")


def check_templates(workflow: Analysed) -> Iterator[Diagnostic]:
    for step in (*workflow.to_check, workflow.outputs_block):
        for keys, template in step.templates.items():
            yield from template_faults(workflow, step, keys, template)


def template_faults(
    workflow: Analysed, step: DeclaredStep, keys: KeyPath, template: Template | SyntaxFault
) -> list[Diagnostic]:
    typer = TemplateTyper(workflow, step, keys, "display" if keys == ("display",) else "template")
    if isinstance(template, SyntaxFault):
        message = f"'{typer.label}' is not a valid template — {template.message}"
        at = template.start, template.end
        typer.report(Code.TEMPLATE_SYNTAX, at, message, template.hint, template.did_you_mean)
        return typer.faults
    for fault in filter_faults(template):
        at, message = (fault.start, fault.end), f"in '{typer.label}', {fault.message}"
        typer.report(Code.INVALID_FILTER, at, message, fault.hint, fault.did_you_mean)
    for comment in _COMMENT.finditer(template.text) if "raw" not in template.text else ():
        message = f"in '{typer.label}', '{{# #}}' is no comment, and is sent as it is written"
        hint = "Write a YAML comment above the key, or put it inside {% if false %}."
        typer.report(Code.NOT_A_TEMPLATE, comment.span(), message, hint, severity="warn")
    typer.body(template.body, Scope())
    return typer.faults
