import json
from pathlib import Path
from typing import Annotated, Literal

import typer

import realm
from realm.cli.console.terminal import say
from realm.cli.options import RunId
from realm.cli.output_files import write_private
from realm.pages.run_page import run_page
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.verify.bundle import verify


def main(
    run_id: RunId,
    out: Annotated[
        Path | None, typer.Option(help="A new file, or a folder. Default: ./<id>.realm.<format>.")
    ] = None,
    sign: Annotated[Path | None, typer.Option(help="Sign it with this private key.")] = None,
    file_format: Annotated[
        Literal["json", "html"],
        typer.Option("--format", help="json can be verified; html is a page to read."),
    ] = "json",
) -> None:
    if sign and file_format == "html":
        raise typer.BadParameter("Only --format json can be signed.", param_hint="--sign")
    with realm.Realm() as store:
        bundle = store.export(run_id)
        page = run_page(store, run_id) if file_format == "html" else None
    if sign:
        from realm_runtime.verify.signing import signed

        verify(bundle)
        bundle = signed(bundle, sign)
    name = f"{bundle['run_id']}.realm.{file_format}"
    path = out / name if out and out.is_dir() else out or Path(name)
    try:
        write_private(path, page or json.dumps(bundle, indent=1, ensure_ascii=False) + "\n", "x")
    except FileExistsError:
        message, hint = f"{path} already exists.", "Name another file with --out."
        raise RealmError(Diagnostic(Code.FILE_ERROR, message, hint)) from None
    say(f"Exported: {path}")
    # A damaged record is still written, for whoever looks into it, but the command fails.
    verify(bundle)
