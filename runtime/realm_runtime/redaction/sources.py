"""Makes the redactor for a process's environment and a project's secrets."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.redaction.environment import private_values
from realm_runtime.redaction.redactor import Redactor
from realm_runtime.redaction.settings import is_setting


@dataclass(frozen=True, slots=True)
class DeclaredSecrets:
    values: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    """The name and value of each secret that is set, and long enough to be hidden."""
    not_secret: frozenset[str] = frozenset()


def redactor_from(
    environ: Mapping[str, str], declared: Mapping[str, str], not_secret: Collection[str] = ()
) -> Redactor:
    values = private_values(environ, not_secret)
    if hides_settings(environ):
        return Redactor(values, declared)
    settings = {n: v for n, v in values.items() if n not in declared and is_setting(n, v)}
    return Redactor({n: v for n, v in values.items() if n not in settings}, declared, settings)


def hides_settings(environ: Mapping[str, str]) -> bool:
    """Whether settings count as secrets. Raises RealmError."""
    choice = environ.get("REALM_REDACT") or "secrets"
    if choice in ("secrets", "all"):
        return choice == "all"
    raise RealmError(
        Diagnostic(
            Code.VALIDATION_SETTING_INVALID,
            f"REALM_REDACT is {choice[:40]!r}, which is neither 'secrets' nor 'all'.",
            "Set it to 'all' to hide settings too, or unset it. "
            "To exempt a variable, name it in REALM_NOT_SECRET.",
        )
    )
