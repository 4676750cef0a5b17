import realm
from realm.cli.console.terminal import print_json, print_table
from realm.cli.options import AsJson, RunId
from realm_grammar.values import JsonObject
from realm_runtime.views import RunView


def main(first: RunId, second: RunId, as_json: AsJson = False) -> None:
    with realm.Realm() as store:
        runs = [store.view(first), store.view(second)]
    a, b = map(_last_attempts, runs)
    steps, rows = [], []
    for name in a | b:
        before, after = a.get(name), b.get(name)
        same = _gist(before) == _gist(after)
        change = f"{after['duration_ms'] - before['duration_ms']:+}ms" if before and after else ""
        steps.append({"step": name, "a": before, "b": after, "same": same})
        rows.append((name, _gist(before), _gist(after), change, "same" if same else "DIFFERS"))
    if as_json:
        print_json({"a": runs[0].run_id, "b": runs[1].run_id, "steps": steps})
    else:
        print_table(("STEP", runs[0].run_id[:8], runs[1].run_id[:8], "TIME", ""), rows)


def _last_attempts(run: RunView) -> dict[str, JsonObject]:
    ran = [(str(a.work), a.status, a.output_hash, a.duration_ms) for a in run.evidence.finished]
    ran += ((name, "skipped", "", 0) for name in run.names_of("skipped"))
    return {name: {"status": s, "evidence_hash": h, "duration_ms": ms} for name, s, h, ms in ran}


def _gist(attempt: JsonObject | None) -> str:
    return f"{attempt['status']} {attempt['evidence_hash'][:8]}".strip() if attempt else "-"
