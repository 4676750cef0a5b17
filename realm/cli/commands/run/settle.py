from typing import Annotated

import typer

from realm.cli import options as opt
from realm.cli.console.next_commands import explain_with_gates
from realm.cli.console.terminal import say
from realm_runtime.engine import operations


def main(
    run_id: opt.RunId,
    step: Annotated[str, typer.Option(help="The step that was interrupted or stopped.")],
    output: Annotated[
        str | None, typer.Option(metavar="<json>", help="It took effect, and this is its output.")
    ] = None,
    failed: Annotated[
        str | None, typer.Option(metavar="<reason>", help="It failed, for this reason.")
    ] = None,
    by: Annotated[str | None, typer.Option(help="Whose word this is. It is not verified.")] = None,
    project: opt.Project = None,
    extensions_module: opt.ExtensionsModule = None,
) -> None:
    if (output is None) == (failed is None):
        raise opt.Misuse("Give either --output JSON or --failed REASON.")
    given = None if output is None else opt.json_object(output, "--output", '{"id": "pay_1"}')
    with opt.open_store("run", project, extensions_module) as store:
        run = operations.settle(store.runtime, run_id, store.acting_as(by), step, given, failed)
    say(f"Settled '{step}' as {'completed' if failed is None else 'failed'}.\nPhase: {run.phase}")
    explain_with_gates(run, opt.code_flags(project, extensions_module))
