"""Diagnostics for code hosts: GitHub workflow commands, and SARIF 2.1.0."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from realm.cli.console.diagnostics import level
from realm_grammar.codes import Code
from realm_grammar.diagnostics import WHOLE_FILE, Diagnostic
from realm_grammar.values import JsonObject

if TYPE_CHECKING:
    from realm import Compilation

_SARIF_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_DATA_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY_ESCAPES = _DATA_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})


def github_commands(compilation: "Compilation") -> Iterator[str]:
    for diagnostic in compilation.diagnostics:
        file = _in_checkout(Path(diagnostic.file or compilation.path)).as_posix()
        span = diagnostic.span or WHOLE_FILE
        properties = {"file": file, "line": span.line}
        # GitHub takes columns only for a stretch of one line.
        if span.end_line == span.line:
            properties |= {"col": span.column, "endColumn": span.end_column}
        properties |= {"endLine": span.end_line, "title": diagnostic.code}
        listed = ",".join(
            f"{name}={str(value).translate(_PROPERTY_ESCAPES)}"
            for name, value in properties.items()
        )
        yield f"::{level(diagnostic)} {listed}::{_text(diagnostic).translate(_DATA_ESCAPES)}"


def sarif_log(compilations: Sequence["Compilation"]) -> JsonObject:
    from importlib.metadata import version

    levels = {str(d.code): level(d) for found in compilations for d in found.diagnostics}
    index_of = {code: index for index, code in enumerate(levels)}
    results = [
        _result(d, _uri(Path(d.file or compilation.path)), index_of[d.code])
        for compilation in compilations
        for d in compilation.diagnostics
    ]
    driver = {
        "name": "realm",
        "version": version("realm-workflows"),
        "rules": [_rule(code, its_level) for code, its_level in levels.items()],
    }
    run = {"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}
    return {"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}


def _rule(code: str, its_level: str) -> JsonObject:
    from realm_compiler.explanations import explanation

    short = code.replace("_", " ").capitalize()
    full = explanation(Code(code)).about.strip() if code in Code.__members__ else f"{short}."
    return {
        "id": code,
        "shortDescription": {"text": short},
        "fullDescription": {"text": full},
        "help": {"text": f"For the cause and an example, run: realm explain {code}"},
        "defaultConfiguration": {"level": its_level},
    }


def _result(diagnostic: Diagnostic, uri: str, rule_index: int) -> JsonObject:
    span = diagnostic.span or WHOLE_FILE
    region = {
        "startLine": span.line,
        "startColumn": span.column,
        "endLine": span.end_line,
        "endColumn": span.end_column,
    }
    return {
        "ruleId": str(diagnostic.code),
        "ruleIndex": rule_index,
        "level": level(diagnostic),
        "message": {"text": _text(diagnostic)},
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}],
    }


def _text(diagnostic: Diagnostic) -> str:
    return f"{diagnostic.message}\n{diagnostic.hint}".rstrip()


def _uri(path: Path) -> str:
    path = _in_checkout(path)
    return path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))


def _in_checkout(path: Path) -> Path:
    """Code hosts match paths from the top of the checkout. One outside it is absolute."""
    top = Path(os.environ.get("GITHUB_WORKSPACE") or ".")
    for spelling in (os.path.abspath, os.path.realpath):
        file, folder = Path(spelling(path)), Path(spelling(top))
        if file.is_relative_to(folder):
            return file.relative_to(folder)
    return file
