"""The `checks` of realm.yaml, which the plans of assistants name."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from realm_compiler.program.named_checks import NamedCheck
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, Place
from realm_grammar.documents.sandbox import folder_texts
from realm_grammar.expressions import SyntaxFault
from realm_grammar.models import read_model
from realm_grammar.templates import parse_template, uses
from realm_grammar.values import Json

_MOST_CHECKS = 50
_NAME = re.compile(r"[\w-]{1,64}")


def check_faults(checks: Mapping[str, Json]) -> Iterator[Diagnostic]:
    if len(checks) > _MOST_CHECKS:
        message = f"There are more than the limit of {_MOST_CHECKS} checks"
        yield Diagnostic(Code.LIMIT_EXCEEDED, message, "Keep fewer.", place=Place(("checks",)))
    for name, written in checks.items():
        path = ("checks", name)
        reading = read_model(NamedCheck, written, path, subject=f"The check '{name}'")
        yield from (replace(fault, severity="error") for fault in reading.diagnostics)
        if not _NAME.fullmatch(name):
            message, hint = "This is no name for a check", "Use up to 64 letters, digits, _ and -."
            yield Diagnostic(Code.INVALID_VALUE, message, hint, place=Place(path, on_key=True))
        if reading.model and not _is_fixed(reading.model):
            yield Diagnostic(
                Code.TEMPLATE_IN_PROGRAM,
                f"The check '{name}' must be a program and fixed words, with no template",
                "Its program gets the answer on stdin. Write other braces inside {% raw %}.",
                place=Place((*path, "command")),
            )


def _is_fixed(check: NamedCheck) -> bool:
    """Whatever a template could read there, the assistant would have written."""
    command = check.as_map
    program, *words = *command.argv, *folder_texts(check.sandbox).values()
    try:
        templates = list(map(parse_template, (*words, *command.env.values(), command.cwd or "")))
    except SyntaxFault:
        return False
    return bool(program) and "{{" not in program and not any(any(uses(t)) for t in templates)
