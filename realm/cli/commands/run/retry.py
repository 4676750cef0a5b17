from realm import DriveOptions
from realm.cli import options as opt
from realm.cli.console.attending import attend
from realm.cli.model_flags import ModelFlags, with_model_flags
from realm_runtime.engine.redoing import retry
from realm_runtime.engine.reuse import Reuse


@with_model_flags
def main(
    flags: ModelFlags,
    run_id: opt.RunId,
    redo: opt.Redo = None,
    keep: opt.Keep = None,
    accept_changes: opt.AcceptChanges = False,
    concurrency: opt.Concurrency = 4,
    no_wait: opt.NoWait = False,
    strict: opt.NoFailures = False,
    project: opt.Project = None,
    extensions_module: opt.ExtensionsModule = None,
    as_json: opt.AsJson = False,
) -> int:
    with opt.open_store("agent", project, extensions_module) as store:
        old = store.view(run_id)
        source = Reuse(old.run_id, None, redo or (), keep or (), is_retry=True)
        agent = flags.agent_options(store.project_of(run_id), old)
        run_id = retry(store.runtime, store.actor, source)
        if accept_changes:
            store.accept_changes(run_id)
        return attend(
            store,
            run_id,
            DriveOptions(agent, concurrency, wait_at_gates=not no_wait),
            opt.code_flags(project, extensions_module),
            flags.as_words(),
            is_strict=strict,
            as_json=as_json,
        )
