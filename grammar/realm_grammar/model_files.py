"""Reads a YAML or JSON file that is not a workflow, such as a script, into its model."""

from dataclasses import replace
from pathlib import Path

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.models import Model, read_model
from realm_grammar.source import read_source
from realm_grammar.yaml_syntax import parse_yaml


def read_model_file(model_class: type[Model], path: Path, what: str) -> Model:
    """Raises RealmError with every fault, each message opening with its file and position."""
    document = parse_yaml(read_source(path, what))
    faults = list(document.diagnostics)
    if document.root is not None:
        reading = read_model(model_class, document.value)
        faults += reading.diagnostics
        if reading.model is not None and not faults:
            return reading.model
    raise RealmError(*(_named(document.locate(fault), path) for fault in faults))


def _named(fault: Diagnostic, path: Path) -> Diagnostic:
    position = f":{fault.span.line}:{fault.span.column}" if fault.span else ""
    return replace(fault, message=f"{path}{position}: {fault.message}")
