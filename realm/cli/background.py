"""`realm worker` and `realm listen`: their flags."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from realm.cli import options as opt
from realm.cli import servers
from realm.cli.model_flags import ModelFlags, with_model_flags
from realm.cli.terminal import tell
from realm_grammar.limits import MIB

Runs = Annotated[int, typer.Option(min=1, help="Runs to drive at once.")]
LogLevel = Annotated[Literal["debug", "info", "warn", "error"], typer.Option(help="What to log.")]
Grace = Annotated[
    float | None,
    typer.Option(
        min=0,
        help="Seconds for work in flight after a signal. Default: REALM_GRACE_SECONDS, or 30.",
    ),
]
Ignored = Annotated[str | None, typer.Option(hidden=True)]
"""A flag of the TypeScript Realm for something that is always done here."""


@with_model_flags
def worker(
    flags: ModelFlags,
    concurrency: Runs = 8,
    project: Annotated[
        Path, typer.Option(exists=True, file_okay=False, help="This machine's copy of the project.")
    ] = Path(),
    shutdown_grace: Grace = None,
    log_level: LogLevel = "info",
) -> int:
    """Drive the runs that Temporal hands out, until SIGTERM."""
    from realm.cli import daemons

    daemons.start_logging(log_level)
    grace = _grace_seconds(shutdown_grace)
    return daemons.work(flags.agent_options(), concurrency, project.resolve(), grace)


@with_model_flags
def listen(
    flags: ModelFlags,
    workflows: Annotated[
        list[Path] | None, typer.Argument(help="Workflow files or folders. Default: this folder.")
    ] = None,
    host: servers.Host = "127.0.0.1",
    port: servers.Port = 3000,
    max_body_bytes: servers.MaxBodyBytes = 25 * MIB,
    body_timeout_ms: Annotated[
        int, typer.Option(min=1, help="The time for a body to arrive.")
    ] = 30_000,
    max_concurrent: Annotated[
        int, typer.Option(min=1, help="Requests to handle at once. The others wait.")
    ] = 20,
    concurrency: Runs = 8,
    project: opt.Project = None,
    shutdown_drain: servers.ShutdownDrain = 0,
    shutdown_grace: Grace = None,
    log_level: LogLevel = "info",
    dedup_store: Ignored = None,
    sweep_expired_gates: Ignored = None,
) -> int:
    """Start runs from webhooks, as the workflows' `trigger` blocks say."""
    from realm.cli import daemons
    from realm.listen.app import Limits
    from realm.web.serving import Listener

    daemons.start_logging(log_level)
    if dedup_store not in (None, "file"):
        tell("--dedup-store has no effect: a delivery's id is always stored with its run.")
    if sweep_expired_gates:
        tell(
            "--sweep-expired-gates has no effect: the gates of webhooks' runs always expire. "
            "For other runs, schedule `realm run drain --all --expired --force`."
        )
    grace = _grace_seconds(shutdown_grace)
    return daemons.listen(
        workflows or [Path()],
        flags.agent_options(),
        concurrency,
        project or Path.cwd(),
        lambda: Listener(host, port, shutdown_drain, grace),
        Limits(max_body_bytes, body_timeout_ms / 1000, max_concurrent),
        grace,
    )


def _grace_seconds(flag: float | None) -> float:
    from realm_runtime.system import settings

    return settings.grace_seconds(os.environ, usual=30) if flag is None else flag
