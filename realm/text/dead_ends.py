"""What to tell of a run that no command moves on, because its workflow has to be mended."""

from pathlib import Path

from realm_runtime.codes import Code
from realm_runtime.views import RunView
from realm_runtime.views.moves import env_file_flags

WOULD_FAIL_AGAIN = "It would fail the same way if resumed. Mend the cause, and start a new run."
ONCE_MENDED = "A run keeps its plan. Once the file is mended, keep the work done with"

_OF_THE_FILE = (
    Code.MCP_TOOL_NOT_FOUND,
    Code.MCP_TOOL_UNUSABLE,
    Code.VALIDATION_INPUT_SCHEMA,
    Code.VALIDATION_OUTPUT_SCHEMA,
)


def is_dead_end(run: RunView) -> bool:
    return run.phase == "failed" and not (run.revised or run.moves)


def hints_of_failures(run: RunView) -> list[str]:
    hints = (each.error.hint for each in run.settled if each.error and each.error.hint)
    return list(dict.fromkeys(hints))


def rerun(run: RunView, workflow: Path | None = None) -> list[str]:
    """The command that runs a mended file with this run's work, if the file is at fault."""
    stops = (*run.stops, *run.obstacles.values())
    is_mistaken = (
        any(stop.code in _OF_THE_FILE for stop in stops) or run.dead_ends or is_dead_end(run)
    )
    path = workflow or run.start.origin.get("folder")
    if not (is_mistaken and path) or run.plan.origin == "agent":
        return []
    files = env_file_flags(run.start)
    return ["realm", "agent", str(Path(path).absolute()), "--reuse", run.run_id, *files]
