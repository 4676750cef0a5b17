import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from enum import StrEnum, auto
from functools import partial
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

import realm
from realm import Compilation, Plan
from realm.cli.console.colour import Piece, Style, show
from realm.cli.console.diagnostics import annotated
from realm.cli.console.terminal import print_json, tell
from realm.cli.cores import map_on_cores
from realm.cli.options import AsJson, Misuse, Strict, chosen_format, projects
from realm.cli.workflow_files import passes
from realm.text.plain import counted, one_line
from realm_compiler.discovery import find_workflows
from realm_compiler.files.origin import Origin
from realm_compiler.files.project import real_path
from realm_compiler.pipeline import audited
from realm_grammar.codes import Code
from realm_grammar.diagnostics import WHOLE_FILE, Diagnostic, RealmError
from realm_grammar.values import JsonObject


class Format(StrEnum):
    TEXT = auto()
    JSON = auto()
    GITHUB = auto()
    SARIF = auto()


class _Report(NamedTuple):
    """What is shown of one file. It comes from another process, so it leaves the plan behind."""

    compilation: Compilation
    is_valid: bool
    verdict: list[Piece]
    json: JsonObject


def main(
    paths: Annotated[
        list[Path] | None, typer.Argument(help="Workflow files, or folders to search for them.")
    ] = None,
    registered: Annotated[
        str | None, typer.Option(metavar="<id>", help="Report on a registered workflow's plan.")
    ] = None,
    strict: Strict = False,
    as_json: AsJson = False,
    named_format: Annotated[
        Format | None, typer.Option("--format", help="The output's format. Default: text.")
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Say which agent steps can have strict output.")
    ] = False,
    audit: Annotated[
        bool, typer.Option("--audit", help="Also warn where untrusted text can shape an effect.")
    ] = False,
    fix: Annotated[
        bool, typer.Option("--fix", help="First make the editor's safe fixes, in the files.")
    ] = False,
    probe: Annotated[
        bool,
        typer.Option("--probe", help="Also start tool servers and a sandbox, and load code."),
    ] = False,
    project: Annotated[
        Path | None,
        typer.Option(
            metavar="<dir>", help="With --probe: the project of a workflow that has none."
        ),
    ] = None,
    extensions_module: Annotated[
        Path | None,
        typer.Option(metavar="<file>", help="With --probe: load this instead of 'extensions'."),
    ] = None,
) -> int:
    output = chosen_format(Format, named_format, as_json)
    if explain and output not in (Format.TEXT, Format.JSON):
        raise Misuse(f"--explain needs the text or json format, not {output}.")
    if bool(paths) == (registered is not None):
        raise Misuse("Give either workflow files and folders, or --registered ID.")
    if fix and registered:
        raise Misuse("--fix changes files, so it does not go with --registered.")
    stored, origin = (None, None) if registered is None else _stored(registered)
    found = [stored] if stored else list(_found_in(paths or ()))
    if fix:
        _fix(map(_compiled, found))
    if probe:
        from realm.cli.console.signals import run_or_abort
        from realm_runtime.drive.probe import probe as probed

        known = projects(project, extensions_module)
        compilations = [
            probed(_compiled(it), known, origin=origin, run=run_or_abort) for it in found
        ]
        found = [*compilations]
        steps = (step for each in compilations if each.plan for step in each.plan.step_list)
        if any(step.any_sandbox for step in steps):
            tell("This machine can confine programs.")
    elif project or extensions_module:
        tell("Note: --project and --extensions-module take effect only with --probe.")
    judge = partial(_report, origin, output, strict=strict, explain=explain, audit=audit)
    reports = list(map(judge, found)) if probe else map_on_cores(judge, found)
    valid = all(report.is_valid for report in reports)
    unrepeated = list(_unrepeated([report.compilation for report in reports]))
    match output:
        case Format.TEXT:
            for report, news in zip(reports, unrepeated, strict=True):
                show([*annotated(news), *report.verdict])
        case Format.JSON:
            print_json({"valid": valid, "files": [report.json for report in reports]})
        case Format.GITHUB:
            from realm.cli.console.annotations import github_commands

            show((f"{line}\n", Style.PLAIN) for c in unrepeated for line in github_commands(c))
        case Format.SARIF:
            from realm.cli.console.annotations import sarif_log

            print_json(sarif_log(unrepeated))
    return 0 if valid else 1


def _compiled(found: Path | Compilation) -> Compilation:
    return realm.validate(found) if isinstance(found, Path) else found


def _report(
    origin: Origin | None,
    output: Format,
    found: Path | Compilation,
    *,
    strict: bool,
    explain: bool,
    audit: bool,
) -> _Report:
    compilation = audited(_compiled(found), origin) if audit else _compiled(found)
    return _Report(
        replace(compilation, plan=None),
        passes(compilation, strict),
        list(_verdict(compilation, strict, explain)) if output is Format.TEXT else [],
        _as_json(compilation, strict, explain) if output is Format.JSON else {},
    )


def _found_in(paths: Sequence[Path]) -> Iterator[Path | Compilation]:
    """Yield each workflow file once, and a refusal for each folder that has none."""
    seen: set[Path] = set()
    for path in dict.fromkeys(paths):
        is_folder = os.path.isdir(path)  # noqa: PTH112
        files = find_workflows(path, lambda note: tell(one_line(note))) if is_folder else [path]
        if not files:
            message = f"There is no workflow in the folder '{path}'"
            hint = "Name a workflow file, or a folder that has a workflow.yaml in or under it."
            yield _unavailable(path, Diagnostic(Code.FILE_NOT_FOUND, message, hint))
        for file in files:
            if (real := real_path(file)) not in seen:
                seen.add(real)
                yield file


def _fix(compilations: Iterable[Compilation]) -> None:
    from realm.lsp.fixing_files import fix_file

    faulty = (each.path for each in compilations if each.source and each.diagnostics)
    for spot, title in [fixed for path in faulty for fixed in fix_file(path)]:
        tell(one_line(f"Fixed {os.path.relpath(spot.file)}:{spot.span.line}: {title}"))


def _unrepeated(compilations: Sequence[Compilation]) -> Iterator[Compilation]:
    """A mistake in a file that several workflows use is shown with the first."""
    seen: set[object] = set()
    for each in compilations:
        keyed = [
            (
                (
                    real_path(Path(d.file or each.path)),
                    d.code,
                    d.span,
                    (d.details.get("route") or not each.source) and d.message,
                ),
                d,
            )
            for d in each.diagnostics
        ]
        yield replace(each, diagnostics=tuple(d for key, d in keyed if key not in seen))
        seen.update(key for key, _ in keyed)


def _stored(workflow_id: str) -> tuple[Compilation, Origin | None]:
    label = Path(f"registered:{workflow_id}")
    try:
        with realm.Realm() as store:
            workflow = store.workflow(workflow_id)
        workflow.require_sound()
    except RealmError as error:
        return _unavailable(label, *error.diagnostics), None
    return realm.Compilation(label, None, workflow.plan.id, workflow.plan, ()), workflow.origin


def _unavailable(path: Path, *reasons: Diagnostic) -> Compilation:
    located = tuple(replace(why, span=WHOLE_FILE) for why in reasons)
    return realm.Compilation(path, None, None, None, located)


def _as_json(compilation: Compilation, strict: bool, explain: bool) -> JsonObject:
    plan = compilation.plan
    report: JsonObject = {
        "path": str(compilation.path),
        "valid": passes(compilation, strict),
        "workflow_id": compilation.workflow_id,
        "digest": plan.digest if plan else None,
        "diagnostics": [diagnostic.to_json() for diagnostic in compilation.diagnostics],
    }
    if explain:
        from realm_compiler.review.eligibility import strict_eligibility

        report["strict_output"] = plan and [entry.to_json() for entry in strict_eligibility(plan)]
    return report


def _verdict(compilation: Compilation, strict: bool, explain: bool) -> Iterator[Piece]:
    plan, path = compilation.plan, one_line(str(compilation.path))
    errors = sum(diagnostic.severity == "error" for diagnostic in compilation.diagnostics)
    warnings = len(compilation.diagnostics) - errors
    counts = [counted(n, noun) for n, noun in ((errors, "error"), (warnings, "warning")) if n]
    if plan and passes(compilation, strict):
        facts = ", ".join([counted(plan.size, "step"), *counts])
        yield "Valid:", Style.GREEN
        yield f" {plan.id} ({facts}) in {path}\n", Style.PLAIN
    else:
        yield "Invalid workflow:", Style.RED
        yield f" {path} ({', '.join(counts)})\n", Style.PLAIN
    if plan and explain:
        yield from ((f"{one_line(line)}\n", Style.PLAIN) for line in _explanation(plan))


def _explanation(plan: Plan) -> Iterator[str]:
    from realm_compiler.review.eligibility import strict_eligibility

    entries = list(strict_eligibility(plan))
    yield "Strict output:" if entries else "Strict output: there are no agent steps."
    for entry in entries:
        step = f"{entry.step} (requested)" if entry.requested else entry.step
        yield f"  {step}, {entry.provider}: {'eligible' if entry.eligible else 'not eligible'}"
        for finding in entry.findings:
            yield f"    {'blocker' if finding.blocks else 'note'}[{finding.code}]: {finding.text}"
