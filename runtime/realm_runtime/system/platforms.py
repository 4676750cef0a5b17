"""Running a workflow needs POSIX signals and process groups."""

import sys

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code


def refuse_windows() -> None:
    if sys.platform == "win32":
        raise RealmError(
            Diagnostic(
                Code.PLATFORM_UNSUPPORTED,
                "On Windows, Realm can validate and compile workflows, but not run or store them.",
                "Install Realm under WSL (Windows Subsystem for Linux), and use it there.",
            )
        )
