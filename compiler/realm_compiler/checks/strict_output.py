"""A step that asks for strict output has a schema that allows it."""

from collections.abc import Iterator

from realm_compiler.declarations.workflow import Workflow
from realm_compiler.schemas.strict import strict_findings
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic

_MOST_FIXES_SHOWN = 5


def check_strict_output(workflow: Workflow) -> Iterator[Diagnostic]:
    """By Anthropic's rules. With another provider, an unfit schema only downgrades the request."""
    for step in workflow.steps.values():
        # With tools, strictness covers their arguments and not the answer.
        if not step.fields.structured_output or step.fields.tools:
            continue
        key = "input_schema" if step.fields.output_schema is None else "output_schema"
        if step.damaged & {"input_schema", "output_schema", "tools"} or step.has_faulty_schema(key):
            continue
        findings = strict_findings(getattr(step.fields, key), "anthropic")
        if blocking := [finding for finding in findings if finding.blocks]:
            given = getattr(step.fields, key) is not None
            yield step.fault(
                Code.STRICT_OUTPUT_INELIGIBLE,
                step.place(key, *blocking[0].path) if given else step.place("structured_output"),
                "'structured_output: strict' is not eligible for this step's schema — "
                + "; ".join(finding.text for finding in blocking[:_MOST_FIXES_SHOWN]),
                "Change the schema, or remove 'structured_output'. Answers are checked anyway.",
            )
