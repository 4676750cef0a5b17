"""The commands that read runs."""

from dataclasses import asdict
from datetime import timedelta
from operator import itemgetter
from typing import Annotated, Literal

import typer

import realm
from realm.cli.options import AnyAge, AsJson, Misuse, RunId, WorkflowFilter
from realm.cli.record import broken_rules, record_lines
from realm.cli.terminal import print_json, print_table, say, tell
from realm_grammar.values import JsonObject

PhaseName = Literal["running", "gate_waiting", "completed", "failed", "aborted", "abandoned"]


def list_runs(
    workflow: WorkflowFilter = None,
    status: Annotated[PhaseName | None, typer.Option(help="Only runs in this phase.")] = None,
    stuck: Annotated[bool, typer.Option("--stuck", help="Only runs that need attention.")] = False,
    older_than: AnyAge = None,
    limit: Annotated[int, typer.Option(min=0, help="How many to show; 0 for all.")] = 200,
    offset: Annotated[int, typer.Option(min=0, help="How many to skip first.")] = 0,
    as_json: AsJson = False,
) -> None:
    """List runs, latest change first."""
    if (stuck and status) or (older_than is not None and not stuck):
        raise Misuse("--stuck excludes --status, and --older-than is its idle limit.")
    with realm.Realm() as store:
        if stuck:
            idle_for = timedelta(days=1) if older_than is None else older_than
            found = store.stuck_runs(idle_for, workflow)[offset:]
        else:
            most = limit + 1 if limit else None
            found = store.runs(workflow_id=workflow, phase=status, limit=most, offset=offset)
    runs = found[: limit or None]
    next_offset = offset + limit if len(found) > len(runs) else None
    if as_json:
        print_json({"runs": [asdict(run) for run in runs], "next_offset": next_offset})
    elif runs:
        print_table(
            ("RUN", "WORKFLOW", "PHASE", "UPDATED", "STEPS", "GATE"),
            [
                (
                    r.run_id,
                    r.workflow_id,
                    r.run_phase,
                    r.updated_at,
                    f"{r.settled_steps}/{r.total_steps}",
                    r.open_gate or "",
                )
                for r in runs
            ],
        )
        for run in runs:
            for finding in run.findings:
                advice = f"\n  {finding['command']}" if "command" in finding else ""
                say(f"\n{run.run_id}: {finding['kind']}: {finding['reason']}{advice}")
    else:
        say("No runs found.")
    if next_offset:
        tell(f"There are more. Add --offset {next_offset} for the next page, or --limit 0 for all.")


def inspect(
    run_id: RunId,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Add prompts, tool arguments and results.")
    ] = False,
    check_drift: Annotated[
        bool, typer.Option("--check-drift", help="Compare the project's code with the run's start.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show a run's record."""
    with realm.Realm() as store:
        record = store.inspect(run_id)
        record |= {"drift": store.drift(run_id)} if check_drift else {}
    if as_json:
        print_json(record)
    else:
        say("\n".join(record_lines(record, verbose)))


def attempts(run_id: RunId, as_json: AsJson = False) -> None:
    """List a run's refused answers: their keys and the broken rules, never their values."""
    with realm.Realm() as store:
        record = store.inspect(run_id)
    steps = (*record["evidence"], *record["unfinished"])
    refusals = sorted((r for step in steps for r in step.get("refusals", ())), key=itemgetter("at"))
    if as_json:
        print_json({"records": refusals, "capped": False})
    elif refusals:
        print_table(
            ("AT", "STEP", "KEYS", "BROKEN RULES"),
            [(r["at"], r["step_id"], ", ".join(r["keys"]), broken_rules(r)) for r in refusals],
        )
    else:
        say("No answer was refused.")


def diff(first: RunId, second: RunId, as_json: AsJson = False) -> None:
    """Compare two runs step by step: status, output hash and duration."""
    with realm.Realm() as store:
        records = [store.inspect(first), store.inspect(second)]
    a, b = map(_last_attempts, records)
    steps = [
        {
            "step": name,
            "a": a.get(name),
            "b": b.get(name),
            "same": _gist(a.get(name)) == _gist(b.get(name)),
        }
        for name in a | b
    ]
    if as_json:
        print_json({"a": records[0]["run_id"], "b": records[1]["run_id"], "steps": steps})
        return
    rows = []
    for name in a | b:
        before, after = a.get(name), b.get(name)
        change = f"{after['duration_ms'] - before['duration_ms']:+}ms" if before and after else ""
        verdict = "same" if _gist(before) == _gist(after) else "DIFFERS"
        rows.append((name, _gist(before), _gist(after), change, verdict))
    print_table(("STEP", records[0]["run_id"][:8], records[1]["run_id"][:8], "TIME", ""), rows)


def _last_attempts(record: JsonObject) -> dict[str, JsonObject]:
    kept = ("status", "evidence_hash", "duration_ms")
    skipped = {"status": "skipped", "evidence_hash": "", "duration_ms": 0}
    ran = {each["step_id"]: {key: each[key] for key in kept} for each in record["evidence"]}
    return ran | dict.fromkeys(record["skipped_steps"], skipped)


def _gist(attempt: JsonObject | None) -> str:
    return f"{attempt['status']} {attempt['evidence_hash'][:8]}".strip() if attempt else "-"
