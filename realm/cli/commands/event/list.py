from realm.cli import options as opt
from realm.cli.console.terminal import print_json, print_table, say
from realm.text.plain import brief
from realm_runtime.system import clock

_SHOWN = ("workflow", "event", "key")


def main(as_json: opt.AsJson = False) -> None:
    with opt.open_store("run") as store:
        events = [
            {name: each.fields[name] for name in (*_SHOWN, "data")}
            | {"arrived_at": clock.to_text(each.arrived_at)}
            for each in store.runtime.inbox.everything()
        ]
    if as_json:
        print_json({"events": events})
    elif events:
        rows = [(it["arrived_at"], *map(it.get, _SHOWN), brief(it["data"])) for it in events]
        print_table(("ARRIVED", "WORKFLOW", "EVENT", "KEY", "DATA"), rows)
    else:
        say("No event is kept.")
