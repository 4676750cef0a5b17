"""The text that an agent is given for a step, whoever the agent is."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from realm_grammar.diagnostics import Diagnostic
from realm_grammar.templates import RenderLimit, render
from realm_grammar.values import Json
from realm_runtime.codes import Code
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.scope import moment, resources, roots
from realm_runtime.interpreter.state import RunState


@dataclass(frozen=True, slots=True)
class Prompt:
    text: str
    warnings: tuple[Diagnostic, ...] = ()


def prompt_for(
    run: RunState, work: Work, at: int, hide: Callable[[Json], Json]
) -> Prompt | Diagnostic:
    """`hide` takes secrets out of each value before a filter alters it, and out of the whole."""
    template = run.plan.steps[work.step].prompt
    if template is None:
        return Prompt(hide(_default_prompt(run, work, hide)))
    try:
        rendered = render(template, roots(run, work), now=moment(at), hide=hide)
    except RenderLimit as limit:
        return Diagnostic(
            Code.PROMPT_TOO_LARGE,
            f"Step '{work}': its prompt cannot be rendered: {limit}",
            "Put less into the prompt, for example with the 'truncate' or 'limit' filter.",
            step=str(work),
        )
    warnings = (
        Diagnostic(
            Code.PROMPT_VALUE_MISSING,
            f"Step '{work}': part of its prompt was left empty: {problem}",
            "Supply the value, or give the expression a 'default'.",
            severity="warn",
            step=str(work),
        )
        for problem in rendered.problems
    )
    return Prompt(hide(rendered.text), tuple(warnings))


def _default_prompt(run: RunState, work: Work, hide: Callable[[Json], Json]) -> str:
    plan, step = run.plan, run.plan.steps[work.step]
    parts = [step.description]
    if task := "\n".join(filter(None, (plan.description, plan.quick_start))):
        parts.append(f"This step is part of a larger task:\n{task}")
    outputs = resources(run, work)
    for name in step.depends_on:
        if name in outputs:
            output = json.dumps(hide(outputs[name]), indent=2, ensure_ascii=False)
            parts.append(f"Output of step '{name}':\n{output}")
    return "\n\n".join(parts)
