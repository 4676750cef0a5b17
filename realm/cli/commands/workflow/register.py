import realm
from realm.cli.console.terminal import say
from realm.cli.options import Replace, Strict, WorkflowPath
from realm.cli.workflow_files import load_workflow
from realm.text.plain import counted


def main(path: WorkflowPath, strict: Strict = False, replace: Replace = False) -> None:
    workflow = load_workflow(path, strict=strict)
    with realm.Realm() as store:
        store.register(workflow, replace=replace)
    plan = workflow.plan
    say(f"Registered: {plan.id} v{plan.version} ({counted(plan.size, 'step')})")
