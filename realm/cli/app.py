"""The tree of commands."""

from typing import Annotated

import typer

from realm.cli import (
    agent,
    background,
    browsing,
    by_hand,
    compiling,
    copying,
    database,
    evidence,
    explain,
    locking,
    operating,
    runs,
    servers,
    testing,
    tidying,
    validating,
    workflows,
)
from realm.cli.help import Commands
from realm.cli.terminal import say


def _group(help: str, *, add_completion: bool = False) -> typer.Typer:
    return typer.Typer(
        cls=Commands,
        help=help,
        no_args_is_help=True,
        add_completion=add_completion,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(version("realm-workflows"))
        raise typer.Exit


app = _group("Compile AI-agent workflows, and hold an agent to them.", add_completion=True)


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", "-V", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    pass


app.command("validate")(validating.validate)
app.command("compile")(compiling.compile_plan)
app.command("diff")(compiling.diff)
app.command("schema")(compiling.schema)
app.command("explain")(explain.explain)
app.command("lock")(locking.lock)
app.command("agent")(agent.agent)
app.command("mcp")(servers.mcp)
app.command("serve")(servers.serve)
app.command("ui")(browsing.ui)
app.command("listen")(background.listen)
app.command("worker")(background.worker)

workflow = _group("Create, check and register workflows.")
workflow.command("init")(workflows.init)
workflow.command("validate")(validating.validate)
workflow.command("register")(workflows.register)
workflow.command("list")(workflows.list_workflows)
workflow.command("remove")(workflows.remove)
workflow.command("prune")(workflows.prune)
workflow.command("run")(by_hand.run_by_hand)
workflow.command("test")(testing.test)
app.add_typer(workflow, name="workflow")

run = _group("Read and manage runs.")
run.command("start")(operating.start)
run.command("list")(runs.list_runs)
run.command("inspect")(runs.inspect)
run.command("attempts")(runs.attempts)
run.command("diff")(runs.diff)
for command in (operating.respond, operating.advance, operating.resume, operating.abandon):
    run.command()(command)
for tidier in (tidying.reclaim, tidying.drain, tidying.cleanup, tidying.purge):
    run.command()(tidier)
run.command()(operating.settle)
run.command()(operating.restart)
run.command("export")(evidence.export)
run.command("verify")(evidence.verify)
app.add_typer(run, name="run")

key = _group("Create keys for signing exported runs.")
key.command("create")(evidence.create_key)
app.add_typer(key, name="key")

db = _group("Back up, restore, check and move the store.")
for upkeep in (database.backup, database.restore, database.check, copying.copy):
    db.command()(upkeep)
app.add_typer(db, name="db")
