"""What is said when Realm itself is at fault."""

import sys

from realm_grammar.diagnostics import Diagnostic
from realm_runtime.codes import Code

_shows_tracebacks = False


def show_tracebacks() -> None:
    global _shows_tracebacks
    _shows_tracebacks = True


def internal_error(error: Exception) -> Diagnostic:
    """For a fault of Realm's own, which no one should meet as a traceback."""
    if _shows_tracebacks:
        sys.excepthook(type(error), error, error.__traceback__)
    return Diagnostic(
        Code.ENGINE_INTERNAL,
        f"Realm failed unexpectedly: {type(error).__name__}: {error}",
        "Please report it. REALM_DEBUG=1 shows where it happened.",
    )
