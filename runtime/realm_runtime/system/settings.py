"""What the environment says about this process: where the store is, and who is acting."""

import getpass
import math
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.interpreter.events import Actor

_LONGEST_NAME = 200


def home(environ: Mapping[str, str]) -> Path:
    named = Path(environ.get("REALM_HOME") or "~/.realm")
    try:
        return named.expanduser().absolute()
    except RuntimeError:
        message, hint = f"Cannot tell where {named} is.", "Set REALM_HOME to a full path."
        raise RealmError(Diagnostic(Code.VALIDATION_SETTING_INVALID, message, hint)) from None


LOGINS = "oauth"
"""This folder in Realm's home has the tokens of tool servers."""


def lease_seconds(environ: Mapping[str, str]) -> float:
    return _seconds(environ, "REALM_LEASE_SECONDS", 30, may_be_zero=False)


def grace_seconds(environ: Mapping[str, str], usual: int = 8) -> float:
    """How long calls in flight may take after SIGTERM. Docker kills after ten."""
    return _seconds(environ, "REALM_GRACE_SECONDS", usual, may_be_zero=True)


def _seconds(environ: Mapping[str, str], variable: str, usual: int, *, may_be_zero: bool) -> float:
    text = environ.get(variable) or str(usual)
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds <= 86_400 or not (seconds or may_be_zero):
        raise RealmError(
            Diagnostic(
                Code.VALIDATION_SETTING_INVALID,
                f"{variable} is '{text}', which is not a number of seconds up to a day.",
                f"Set it to a number such as {usual}, or unset it.",
            )
        )
    return seconds


def actor(environ: Mapping[str, str], channel: str, stated: str | None = None) -> Actor:
    """Who acts. Nothing here is verified: `by_source` says where the name came from."""
    if stated is not None:
        return Actor(by=_checked(stated, "The name given"), by_source="stated", channel=channel)
    if operator := environ.get("REALM_OPERATOR"):
        return Actor(by=_checked(operator, "REALM_OPERATOR"), by_source="ambient", channel=channel)
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        user = "unknown"
    return Actor(by=f"{user}@{socket.gethostname()}", by_source="derived", channel=channel)


def is_over_mcp(who: Actor) -> bool:
    return who["channel"].startswith("mcp")


@contextmanager
def cluster_extra(variable: str) -> Iterator[None]:
    """Around the import of what only a cluster needs."""
    try:
        yield
    except ImportError as error:
        message = f"{variable} is set, but Realm was installed without the extra 'cluster'."
        hint = "In a clone, run: pip install '.[cluster]'"
        raise RealmError(Diagnostic(Code.VALIDATION_SETTING_INVALID, message, hint)) from error


def _checked(name: str, what: str) -> str:
    if name.strip() and len(name) <= _LONGEST_NAME and name.isprintable():
        return name
    raise RealmError(
        Diagnostic(
            Code.VALIDATION_ACTOR_INVALID,
            f"{what} is not usable as a name on the record.",
            f"Use 1 to {_LONGEST_NAME} characters, with no control characters.",
        )
    )
