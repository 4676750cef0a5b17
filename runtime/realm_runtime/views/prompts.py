"""Outside agents' prompts are not on the record, so they are rendered again from a replay."""

from collections.abc import Callable, Iterator, Sequence

from realm_compiler.program.plan import Plan
from realm_grammar.diagnostics import Diagnostic
from realm_runtime.interpreter.events import Entry, Produced, Work
from realm_runtime.interpreter.prompts import Prompt, outside_prompt_for
from realm_runtime.interpreter.state import replay
from realm_runtime.redaction import Redactor


def as_answered(
    plan: Plan, entries: Sequence[Entry], secrets: Redactor, is_wanted: Callable[[Work], bool]
) -> Iterator[tuple[Work, Prompt | Diagnostic]]:
    answers = {
        entry.seq: event.work
        for entry in entries
        if isinstance(event := entry.event, Produced) and event.actor and not event.fence
        if is_wanted(event.work) and plan.steps[event.step].execution == "agent"
    }
    for run, entry in replay(plan, entries[: max(answers, default=0) + 1]):
        if work := answers.get(entry.seq):
            yield work, outside_prompt_for(run, work, entry.at, secrets)
