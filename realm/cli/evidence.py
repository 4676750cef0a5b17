"""`realm run export`, `realm run verify` and `realm key create`."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

import realm
from realm.cli.diagnostics import report_error
from realm.cli.options import AsJson, RunId
from realm.cli.terminal import counted, print_json, say, tell
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import Json, parse_json
from realm_runtime.codes import Code


def export(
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
    """Write a run's plan and events as one self-contained file."""
    from realm_runtime.audit.bundle import verify

    if sign and file_format == "html":
        raise typer.BadParameter("Only --format json can be signed.", param_hint="--sign")
    with realm.Realm() as store:
        bundle = store.export(run_id)
        page = _page(store, run_id) if file_format == "html" else None
    if sign:
        from realm_runtime.audit.signing import signed

        verify(bundle)
        bundle = signed(bundle, sign)
    name = f"{bundle['run_id']}.realm.{file_format}"
    path = out / name if out and out.is_dir() else out or Path(name)
    write_new(path, page or json.dumps(bundle, indent=1, ensure_ascii=False) + "\n")
    say(f"Exported: {path}")
    # A damaged record is still written, for whoever looks into it, but the command fails.
    verify(bundle)


def verify(
    record: Annotated[str, typer.Argument(help="A run's id, or an exported file.")],
    key: Annotated[Path | None, typer.Option(help="It must be signed by this public key.")] = None,
    as_json: AsJson = False,
) -> int:
    """Check a record's plan, its hash chain, and that its history is one that the plan allows."""
    from realm_runtime.audit import bundle as bundles

    try:
        bundle = _bundle(record)
        verified = bundles.verify(bundle)
        if key:
            from realm_runtime.audit.signing import check_signature

            check_signature(bundle, key)
    except RealmError as error:
        report_error(error)
        if as_json:
            print_json({"valid": False, "diagnostics": [d.to_json() for d in error.diagnostics]})
        return 1
    if as_json:
        print_json({"valid": True, **asdict(verified), "signature_checked": bool(key)})
        return 0
    events = counted(verified.events, "event")
    say(f"Verified: run {verified.run_id}, {verified.run_phase}, {events}")
    say(f"Head: {verified.head_hash}")
    if key:
        say(f"Signed by {key}")
    elif "signature" in bundle:
        tell("Its signature was not checked. To check it, add --key PUBLIC.")
    return 0


def create_key(
    path: Annotated[
        Path | None,
        typer.Argument(help="The key. Default: keys/signing.key in Realm's home."),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The same as PATH.")] = None,
) -> None:
    """Create an Ed25519 key pair for signing exports."""
    from realm_runtime.audit import signing
    from realm_runtime.system import settings

    private = path or out or settings.home(os.environ) / "keys" / "signing.key"
    public = signing.create_key(private)
    say(f"Private key: {private}\nPublic key: {public}")


def write_new(path: Path, text: str) -> None:
    try:
        file = path.open("x", encoding="utf-8")
    except FileExistsError:
        message, hint = f"{path} already exists.", "Name another file with --out."
        raise RealmError(Diagnostic(Code.FILE_ERROR, message, hint)) from None
    try:
        with file:
            file.write(text)
    except OSError:
        path.unlink()
        raise


def _page(store: "realm.Realm", run_id: str) -> str:
    from realm.ui.rendering import render
    from realm.ui.run_view import run_view

    return render("run.html", link=None, **run_view(store, run_id))


def _bundle(record: str) -> Json:
    path = Path(record)
    if not (path.is_file() or path.suffix or "/" in record):
        with realm.Realm() as store:
            return store.export(record)
    data = path.read_bytes()
    try:
        return parse_json(data.decode(json.detect_encoding(data)))
    except ValueError as error:
        message, hint = f"{path} is not whole JSON: {error}.", "Export the run again."
        raise RealmError(Diagnostic("RECORD_INVALID", message, hint)) from None
