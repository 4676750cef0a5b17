"""How long a run waits after a fault that may pass."""

from itertools import islice, takewhile

from realm_grammar.diagnostics import Diagnostic
from realm_runtime.interpreter.events import ClaimReleased, StepCompleted
from realm_runtime.interpreter.state import RunState

_WAITS = (4, 8, 16, 32, 60)
_LONGEST_ASKED_SECONDS = 24 * 3600


def seconds_after(stop: Diagnostic, run: RunState) -> float:
    """Tries are counted on the record, so the wait grows whichever worker has the run."""
    events = (entry.event for entry in reversed(run.entries))
    stalled = takewhile(lambda event: not isinstance(event, StepCompleted), events)
    tries = (e for e in stalled if isinstance(e, ClaimReleased) and str(e.work) == stop.step)
    # A fault that is no step's leaves nothing to count, and gets the longest wait.
    count = len(list(islice(tries, len(_WAITS)))) or (1 if stop.step else len(_WAITS))
    asked = stop.details.get("retry_after")
    if not isinstance(asked, int | float):  # A number that holds a hidden value has become text.
        asked = _WAITS[-1] if asked else 0
    return max(_WAITS[count - 1], min(asked, _LONGEST_ASKED_SECONDS))
