"""Makes the redactor for a process's environment and a project's secrets."""

from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.redaction.environment import private_values
from realm_runtime.redaction.parts import without_passwords
from realm_runtime.redaction.redactor import Redactor
from realm_runtime.redaction.settings import is_setting, suggests_a_credential

Pairs = tuple[tuple[str, str], ...]


@lru_cache(32)
def cached_redactor(
    environ: Pairs, declared: Pairs, not_secret: frozenset[str], others: Pairs
) -> Redactor:
    return redactor_from(dict(environ), dict(declared), not_secret, others)


def redactor_from(
    environ: Mapping[str, str],
    declared: Mapping[str, str],
    not_secret: Collection[str] = (),
    others: Iterable[tuple[str, str]] = (),
) -> Redactor:
    """`others` are the variables of dotenv files, which have no say in what is hidden."""
    rules = {name: environ[name] for name in ("HOME", "REALM_NOT_SECRET") if name in environ}
    found = dict.fromkeys(private_values(environ, not_secret).items())
    for name, value in others:
        if private_values({name: value} | rules, not_secret).get(name) == value:
            found[name, value] = None
    secrets, settings, doubtful = dict[str, str](), dict[str, str](), set[str]()
    for name, value in found:
        label = name
        while label in secrets or label in settings:
            label += " (overridden)"
        may_show = not (name in declared or suggests_a_credential(name) or hides_settings(environ))
        (settings if may_show and is_setting(name, value) else secrets)[label] = value
        if may_show and label in secrets and without_passwords(value) == value:
            doubtful.add(label)
    return Redactor(secrets, declared, settings, doubtful)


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
