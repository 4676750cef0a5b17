"""A run that came from a backup may have gone further since, in a store that is lost."""

from realm_compiler.program.names import Work, is_named
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import compact
from realm_runtime.codes import Code
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.state import RunState

_MESSAGE = "This run, or one that it reuses, came from a backup and may have gone further since."
RESTORED = ev.Warned(warning=Diagnostic(Code.RUN_RESTORED, _MESSAGE, "", "warn").to_json())
"""It is recognised by its text, which therefore never changes."""
_TEXT = compact(RESTORED.warning)


def was_restored(run: RunState) -> bool:
    return _TEXT in run.warnings


def doubt_of_restore(run: RunState, work: Work) -> Diagnostic | None:
    """Why work that is about to act must wait, unless a person has asked for it since."""
    if not was_restored(run) or run.plan.steps[work.step].idempotent:
        return None
    for entry in reversed(run.entries):
        match event := entry.event:
            case ev.ClaimReleased(cause="reclaimed") | ev.StartedOver() if event.work == work:
                return None
            case ev.RedoDecided() if is_named(work, event.redo):
                return None
            case ev.Warned() if event == RESTORED:
                break
    message = f"Step '{work}' may have taken effect after the backup that this run came from."
    return Diagnostic(Code.RUN_RESTORED, message, "Look at the other system.")
