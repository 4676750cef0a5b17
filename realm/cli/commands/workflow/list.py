import realm
from realm.cli.console.diagnostics import plain
from realm.cli.console.terminal import print_json, print_table, say, tell
from realm.cli.options import AsJson
from realm_runtime.engine import SCHEMA_VERSION


def main(as_json: AsJson = False) -> None:
    with realm.Realm() as store:
        workflows, unreadable = store.workflows()
    plans = [workflow.plan for workflow in workflows]
    if as_json:
        rows = [
            {"id": plan.id, "name": plan.name, "version": plan.version, "origin": plan.origin}
            | {"schema_version": SCHEMA_VERSION, "current": True, "digest": plan.digest}
            for plan in plans
        ]
        damaged = [{**d.details, "reason": d.message} for d in unreadable]
        print_json({"workflows": rows, "unreadable": damaged, "mismatched": []})
        return
    if plans:
        print_table(
            ("ID", "NAME", "VERSION", "ORIGIN", "SCHEMA"),
            [(p.id, p.name, p.version, p.origin, f"{SCHEMA_VERSION} (current)") for p in plans],
        )
    else:
        say("No workflows are registered. Add one with: realm workflow register PATH")
    for diagnostic in unreadable:
        tell(plain(diagnostic))
