"""Who goes on with a run, and the commands that move it on. The terminal and the page share it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, takewhile
from pathlib import Path

from realm_runtime.codes import Code
from realm_runtime.views import NextMove, RunView
from realm_runtime.views.moves import env_file_flags

WOULD_FAIL_AGAIN = "It would fail the same way if resumed. Mend the cause, and start a new run."

_OF_THE_FILE = (
    Code.MCP_TOOL_NOT_FOUND,
    Code.MCP_TOOL_UNUSABLE,
    Code.VALIDATION_INPUT_SCHEMA,
    Code.VALIDATION_OUTPUT_SCHEMA,
)


@dataclass(frozen=True, slots=True)
class Flags:
    """A printed command keeps these flags of the command that prints it."""

    project: Sequence[str] = ()
    agent: Sequence[Sequence[str]] | None = None
    """With these, it is `realm agent` that goes on."""
    env_files: Sequence[str] = ()


NO_FLAGS = Flags()


def next_commands(run: RunView, flags: Flags = NO_FLAGS) -> list[NextMove]:
    """The commands that answer gates are left out, as each gate lists its own."""
    moves = [_as_called(move, run.run_id, flags) for move in run.moves if move.kind != "respond"]
    return [*moves, _rerun(run, flags)] if _is_mistaken(run) else moves


def who_goes_on(run: RunView) -> str | None:
    """It is None unless somebody is at work on the run, or is about to take it up."""
    if "stopped" in run.status_flags.flags:
        return None
    if claim := next((claim for claim in run.claims if not claim.is_stale), None):
        return f"A process of {claim.holder['by']} is working on it."
    if not run.status_flags.is_troubled and not run.ending and run.will_wake():
        return "A listener or a worker goes on with it."
    return None


def is_dead_end(run: RunView) -> bool:
    return run.phase == "failed" and not (run.revised or run.moves or run.claims)


def _is_mistaken(run: RunView) -> bool:
    """Say whether the workflow's file has to be mended."""
    if run.revised or run.plan.origin == "agent" or not run.start.origin.get("folder"):
        return False
    stops = (*run.stops, *run.obstacles.values())
    return any(it.code in _OF_THE_FILE for it in stops) or bool(run.dead_ends) or is_dead_end(run)


def _rerun(run: RunView, flags: Flags) -> NextMove:
    """Earlier releases recorded only the folder, where another file may be the one that is run."""
    origin = run.start.origin
    path = Path(origin["folder"], origin.get("file", "WORKFLOW_FILE"))
    words = ("agent", str(path), "--reuse", run.run_id, *env_file_flags(run.start))
    purpose = "A run keeps its plan. Once the file is mended, keep the work done with"
    return NextMove("rerun", purpose, (*words, *chain(*flags.agent or ()), *flags.project))


def _as_called(move: NextMove, run_id: str, flags: Flags) -> NextMove:
    """Add the flags, except those that the move is there to change."""
    if "--accept-changes" in move.words and flags.env_files:
        rest = takewhile(lambda word: word not in ("--env-file", "--accept-changes"), move.words)
        move = replace(move, words=(*rest, "--accept-changes", *flags.env_files))
    if move.kind not in ("drive", "advance", "drain", "settle", "retry") or "--void" in move.words:
        return move
    if flags.agent is None or move.kind not in ("drive", "advance"):
        return replace(move, words=(*move.words, *flags.project))
    own = move.words[3:]
    changed = {"--max-cost", "--max-tokens", *own} if "--no-limits" in own else {*own[:1]}
    kept = (flag for flag in flags.agent if flag[0] not in changed - {"--model-alias"})
    return replace(move, words=("agent", "--run-id", run_id, *chain(*kept), *flags.project, *own))
