import realm
from realm.cli.console.diagnostics import plain
from realm.cli.console.terminal import print_json, say, tell
from realm.cli.options import AsJson
from realm.text.plain import counted


def main(as_json: AsJson = False) -> int:
    with realm.Realm() as store:
        faults, runs = store.check(), len(store.runs())
    if as_json:
        print_json(
            {"valid": not faults, "runs": runs, "diagnostics": [f.to_json() for f in faults]}
        )
    else:
        for fault in faults:
            tell(plain(fault))
        say(f"Checked {counted(runs, 'run')}: {counted(len(faults), 'fault') if faults else 'ok'}")
    return 1 if faults else 0
