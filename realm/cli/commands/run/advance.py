from realm.cli import options as opt
from realm.cli.console.driving import advance_and_explain


def main(
    run_id: opt.RunId,
    concurrency: opt.Concurrency = 4,
    accept_changes: opt.AcceptChanges = False,
    project: opt.Project = None,
    extensions_module: opt.ExtensionsModule = None,
) -> int:
    with opt.open_store("run", project, extensions_module) as store:
        if accept_changes:
            store.accept_changes(run_id)
        failed_before = store.view(run_id).names_of("failed")
        flags = opt.code_flags(project, extensions_module)
        run = advance_and_explain(store, run_id, flags, concurrency)
    is_failing = not run.ending and run.names_of("failed") != failed_before
    return int(bool(run.stops or run.ended_badly or is_failing))
