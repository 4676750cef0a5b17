import realm
from realm.cli.console.terminal import print_json, print_table, say
from realm.cli.options import AsJson, RunId
from realm.records.evidence import refusal_json
from realm.text.runs import broken_rules
from realm_runtime.system import clock


def main(run_id: RunId, as_json: AsJson = False) -> None:
    with realm.Realm() as store:
        evidence = store.view(run_id).evidence
    attempts = (*evidence.finished, *evidence.unfinished)
    refusals = sorted((r for each in attempts for r in each.refusals), key=lambda r: r.at)
    if as_json:
        print_json({"records": list(map(refusal_json, refusals)), "capped": False})
    elif refusals:
        rows = [(clock.to_text(r.at), r.work, ", ".join(r.keys), broken_rules(r)) for r in refusals]
        print_table(("AT", "STEP", "KEYS", "BROKEN RULES"), rows)
    else:
        say("No answer was refused.")
