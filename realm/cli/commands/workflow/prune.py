import realm
from realm.cli.console.terminal import say
from realm.cli.options import Force, OlderThan
from realm.text.plain import counted


def main(older_than: OlderThan, force: Force = False) -> None:
    with realm.Realm() as store:
        unused = store.unused_plans(older_than)
        for workflow_id in unused:
            if force:
                store.unregister(workflow_id)
            say(f"{'Removed' if force else 'Would remove'}: {workflow_id}")
    if not unused:
        say("No agent-made plan has been unused for that long.")
    elif not force:
        say(f"Nothing was changed. Add --force to remove {counted(len(unused), 'plan')}.")
