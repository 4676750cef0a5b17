from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import realm
from realm.cli.console.diagnostics import report_error
from realm.cli.console.terminal import print_json, say, tell
from realm.cli.options import AsJson
from realm.text.plain import counted
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.limits import MAX_EXPORT_BYTES, MIB
from realm_grammar.source import decode
from realm_grammar.values import Json, parse_json
from realm_runtime.codes import Code
from realm_runtime.verify import bundle as bundles


def main(
    record: Annotated[str, typer.Argument(help="A run's id, or an exported file.")],
    key: Annotated[Path | None, typer.Option(help="It must be signed by this public key.")] = None,
    as_json: AsJson = False,
) -> int:
    try:
        bundle = _bundle(record)
        verified = bundles.verify(bundle)
        if key:
            from realm_runtime.verify.signing import check_signature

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
    if seqs := verified.not_judged:
        listed = ", ".join(map(str, seqs[:10])) + (", ..." if len(seqs) > 10 else "")
        say(
            f"Not judged again: {counted(len(seqs), 'event')} ({listed}) that the rules of an "
            "earlier version allowed, and today's would not."
        )
    if key:
        say(f"Signed by {key}")
    elif "signature" in bundle:
        tell("Its signature was not checked. To check it, add --key PUBLIC.")
    return 0


def _bundle(record: str) -> Json:
    path = Path(record)
    if not (path.is_file() or path.suffix or "/" in record):
        with realm.Realm() as store:
            return store.export(record)
    with path.open("rb") as file:  # A pipe has no size to look at.
        data = b"" if path.stat().st_size > MAX_EXPORT_BYTES else file.read(MAX_EXPORT_BYTES + 1)
    if max(len(data), path.stat().st_size) > MAX_EXPORT_BYTES:
        message = f"{path} is larger than the limit of {MAX_EXPORT_BYTES // MIB} MiB."
        hint = "Verify the run by its id, on a machine that has its store."
        raise RealmError(Diagnostic(Code.FILE_ERROR, message, hint))
    try:
        return parse_json(decode(data))
    except ValueError as error:
        message, hint = f"{path} is not whole JSON: {error}.", "Export the run again."
        raise RealmError(Diagnostic(Code.RECORD_INVALID, message, hint)) from None
