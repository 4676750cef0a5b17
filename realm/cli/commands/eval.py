import asyncio
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from realm.cli import options as opt
from realm.cli.console import comparison
from realm.cli.console.terminal import print_json, tell
from realm.cli.env_files import withhold_dotenv
from realm.cli.junit import check_junit, write_junit
from realm.cli.model_flags import ModelFlags, with_model_flags
from realm.cli.workflow_files import load_workflow
from realm_runtime.fixtures.cases import read_cases
from realm_runtime.fixtures.evaluating import Evaluation, Variant, preflight
from realm_runtime.models import PROVIDER_NAMES


@with_model_flags
def main(
    flags: ModelFlags,
    paths: Annotated[list[Path], typer.Argument(help="Workflow files, or their folders.")],
    cases: Annotated[Path, typer.Option(help="The cases, as JSON Lines or YAML.")],
    model: Annotated[
        list[str] | None, typer.Option(help="A model, as NAME or PROVIDER:NAME. Repeatable.")
    ] = None,
    repeat: Annotated[int, typer.Option(min=1, max=1000, help="How often to run each case.")] = 1,
    concurrency: Annotated[int, typer.Option(min=1, max=64, help="Cases to run side by side.")] = 4,
    live: Annotated[
        bool, typer.Option("--live", help="Really call what a case does not mock.")
    ] = False,
    min_pass: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="Exit with 1 if a smaller share of cases passes."),
    ] = None,
    allow_errors: Annotated[
        bool,
        typer.Option("--allow-errors", help="Hold only the cases that were judged to --min-pass."),
    ] = False,
    junit: opt.Junit = None,
    project: opt.Project = None,
    extensions_module: opt.ExtensionsModule = None,
    as_json: opt.AsJson = False,
) -> int:
    if allow_errors and min_pass is None:
        raise opt.Misuse("--allow-errors has no effect without --min-pass. Add that, or drop it.")
    workflows = {str(path): load_workflow(path) for path in paths}
    check_junit(junit)
    first = opt.projects(project).of(next(iter(workflows.values())).origin)
    agents = {name: _with_model(flags, name).agent_options(first) for name in model or [""]}
    variants = [
        Variant(path, name or agent.model.provider, workflow.plan, workflow.origin, agent)
        for path, workflow in workflows.items()
        for name, agent in agents.items()
    ]
    checked = read_cases(cases, [workflow.plan for workflow in workflows.values()], live)
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    with opt.open_store("eval", project, extensions_module) as store, redirect_stdout(sys.stderr):
        if not live:
            withhold_dotenv()
        for variant in variants:
            preflight(store.runtime, variant, live)
        evaluation = Evaluation(store.runtime, store.actor, variants, live)
        with bar:
            task = bar.add_task("Cases", total=len(variants) * len(checked) * repeat)
            asyncio.run(evaluation.run(checked, repeat, concurrency, partial(bar.advance, task)))
    places = {each.case.name: at for at, each in enumerate(checked)}
    for variant in variants:
        variant.trials.sort(key=lambda trial: places[trial.case])
    print_json(comparison.as_json(variants)) if as_json else comparison.show(variants)
    if junit:
        write_junit(junit, comparison.as_suites(variants))
    if left := sum(variant.count("not_run") for variant in variants):
        tell(f"The limit on spending was reached, or could not be held: {left} runs were left out.")
    low = [each for each in variants if min_pass and not each.reaches(min_pass, allow_errors)]
    for variant in low:
        tell(_shortfall(variant, allow_errors))
    return int(bool(left or low) or not all(each.judged for each in variants))


def _shortfall(variant: Variant, allow_errors: bool) -> str:
    errors = 0 if allow_errors else variant.count("error")
    said = (
        f"{variant.workflow} with {variant.model} is under --min-pass: "
        f"{variant.count('passed')} of {variant.judged + errors} passed."
    )
    if errors:
        said += f" {errors} ended in an error. Mend the cause, or pass --allow-errors."
    return said


def _with_model(flags: ModelFlags, written: str) -> ModelFlags:
    """A local model's own name may have a colon too."""
    provider, _, name = written.partition(":")
    if not (name and provider in PROVIDER_NAMES):
        return replace(flags, model=written or None)
    if provider == "script":
        return replace(
            flags, provider=provider, script=Path(name), base_url=None, key_variable=None
        )
    return replace(
        flags,
        provider=provider,
        model=name,
        base_url=flags.base_url if provider == "openai" else None,
        key_variable=flags.key_variable if provider == "openai" or not flags.base_url else None,
    )
