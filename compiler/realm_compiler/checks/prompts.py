"""Each prompt parses, uses real filters, and reads only what will be there."""

from collections.abc import Iterator

from realm_compiler.checks.references import Reference
from realm_compiler.workflow import Workflow
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.expressions import SyntaxFault
from realm_grammar.templates import filter_faults, uses


def check_prompts(workflow: Workflow) -> Iterator[Diagnostic]:
    for step in workflow.steps.values():
        prompt = step.prompt
        if isinstance(prompt, SyntaxFault):
            place = step.place("prompt", offsets=(prompt.start, prompt.end))
            message = f"'prompt' is not a valid template — {prompt.message}"
            yield step.fault(Code.TEMPLATE_SYNTAX, place, message, prompt.hint)
        elif prompt is not None:
            for fault in filter_faults(prompt):
                place = step.place("prompt", offsets=(fault.start, fault.end))
                message = f"'prompt' has a faulty filter — {fault.message}"
                yield step.fault(
                    Code.INVALID_FILTER, place, message, fault.hint, fault.did_you_mean
                )
            for use in uses(prompt):
                yield from Reference(workflow, step, "prompt", use.path).faults()
