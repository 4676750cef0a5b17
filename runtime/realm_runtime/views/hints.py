"""The interpreter knows no command or tool, so its hints get their names here."""

from dataclasses import replace

from realm_grammar.diagnostics import Diagnostic
from realm_runtime.codes import Code
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.operations import NextCommand
from realm_runtime.interpreter.state import RunState

_HINTS = {
    NextCommand.ABANDON: "Let it finish, or end it: realm run abandon {}",
    NextCommand.DECLINE: "If a step cannot be done, call decline_step and tell the user.",
    NextCommand.DRAIN: "Run them first: realm run drain {} --force",
    NextCommand.NEW_PLAN: "Write a new plan with create_workflow.",
    NextCommand.RECLAIM: "Let it finish, or free it: realm run reclaim {}",
    NextCommand.RETRY: "Do that work again in a new run: realm run retry {}",
    NextCommand.INSPECT: "See what it waits for: realm run inspect {}",
}


def with_command(refusal: Diagnostic, run_id: str) -> Diagnostic:
    if isinstance(refusal.hint, NextCommand):
        return replace(refusal, hint=_HINTS[refusal.hint].format(run_id))
    return refusal


def why_blocked(run: RunState, work: Work) -> Diagnostic:
    why = Diagnostic.from_json(run.blocked[work])
    if why.code != Code.PRECONDITION_FAILED:
        return why
    hint = f"What it tests cannot change. End the run with: realm run abandon {run.run_id}"
    return replace(why, hint=hint)
