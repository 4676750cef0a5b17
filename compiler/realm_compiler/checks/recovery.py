"""`recovers` stands where a failure can reach it, and a fallback has it."""

from collections.abc import Iterator

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.analysis.certainty import NEEDS_A_FAILURE
from realm_compiler.checks.kinds import without_effect
from realm_compiler.declarations.parts import DeclaredStep
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic


def check_recovery(workflow: Analysed) -> Iterator[Diagnostic]:
    for step in workflow.steps.values():
        rule = step.fields.trigger_rule
        if step.damaged & {"trigger_rule", "recovers"}:
            continue
        if step.fields.recovers and rule in (None, "all_success", "none_failed"):
            yield without_effect(
                step,
                ("recovers",),
                "'recovers' has no effect, as the step never runs after a failure",
                "Add 'trigger_rule: one_failed'. To run it in any case, write 'all_done'.",
            )
        elif rule in NEEDS_A_FAILURE and not step.fields.recovers:
            yield from _check_followers(workflow, step)


def _check_followers(workflow: Analysed, step: DeclaredStep) -> Iterator[Diagnostic]:
    """A warning, since the run then fails, and says so."""
    name = step.shown_name or ""
    for later in (workflow.steps[each] for each in workflow.dag.dependents.get(name, ())):
        rule, awaited = later.fields.trigger_rule, set(later.fields.depends_on)
        is_cut_off = rule == "one_success" and awaited.isdisjoint(step.fields.depends_on)
        if (
            later.role != "end"
            and not later.is_undo
            and (is_cut_off or rule in (None, "all_success"))
        ):
            yield step.warning(
                Code.FAILURE_NOT_RECOVERED,
                ("trigger_rule",),
                f"it passes on the failure, so '{later.shown_name}' cannot run after it",
                "If it makes that failure good, add 'recovers: true'. "
                f"If not, give '{later.shown_name}' 'trigger_rule: one_failed'.",
            )
            return
