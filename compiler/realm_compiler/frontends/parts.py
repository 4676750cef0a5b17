"""Reads one map of a workflow file into a `Part`, reporting faulty keys and keeping the rest."""

from collections.abc import Iterable
from dataclasses import replace

from realm_compiler.declarations.parts import Part
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath, Place
from realm_grammar.models import Block, Model, read_model
from realm_grammar.values import Json

_UNSUPPORTED_KEYS = frozenset({"on_model_failure", "result_map", "callback"})
"""Keys of the TypeScript Realm that this one does not run."""


def without(value: Json, keys: Iterable[str | None]) -> Json:
    dropped = set(keys)
    if not dropped or not isinstance(value, dict):
        return value
    return {key: item for key, item in value.items() if key not in dropped}


def at_key(code: Code, path: KeyPath, key: str, message: str, hint: str) -> Diagnostic:
    return Diagnostic(code, message, hint, place=Place((*path, key), on_key=True), key=key)


def read_part(
    model: type[Model],
    value: Json,
    path: KeyPath,
    block: Block,
    subject: str,
    faults: Iterable[Diagnostic] = (),
) -> tuple[Part[Model], list[Diagnostic]]:
    """`faults` speak of keys that are to be left out."""
    unsupported = _UNSUPPORTED_KEYS.intersection(value) if isinstance(value, dict) else ()
    faults = [
        *faults,
        *(
            at_key(Code.NOT_SUPPORTED, path, key, f"'{key}' is not supported", "Remove it.")
            for key in sorted(unsupported)
        ),
    ]
    dropped = {fault.key for fault in faults if fault.key}
    reading = read_model(model, without(value, dropped), path, block, subject)
    assert reading.model is not None, "each required key has a stand-in"
    opening = f"{subject}: " if subject else ""
    found = [replace(fault, message=opening + fault.message) for fault in faults]
    return Part(reading.model, path, reading.damaged | dropped), [*found, *reading.diagnostics]
