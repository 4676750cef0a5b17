"""Finds bubblewrap, and says why this machine cannot confine a program."""

import os
import platform
import shutil
import sys
from collections.abc import Mapping

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.sandbox.seccomp import MACHINES

ISOLATION = (
    "--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--as-pid-1",
    "--hostname", "sandbox",
)  # fmt: skip
_INSTALL = "Install bubblewrap 0.10 or later, as with 'apt install bubblewrap', then try again."
_NAMESPACES = (
    "The system must allow user namespaces. On Ubuntu 24.04 and later, give bwrap an AppArmor "
    "profile that has 'userns'. In Docker, add --security-opt for each of seccomp=unconfined, "
    "apparmor=unconfined and systempaths=unconfined."
)
_DENIALS = ("namespace", "uid map", "not permitted", "permission denied")


def find(environ: Mapping[str, str]) -> str:
    """Raises RealmError."""
    if sys.platform != "linux" or platform.machine() not in MACHINES:
        hint = "Run it on Linux, on x86-64 or ARM64, as in a virtual machine."
        raise _unavailable(f"{platform.system()} on {platform.machine()} has no sandbox", hint)
    folders = filter(os.path.isabs, os.get_exec_path(environ))
    if program := shutil.which("bwrap", path=os.pathsep.join(folders)):
        return program
    raise _unavailable("bubblewrap's program 'bwrap' is not on PATH", _INSTALL)


def failure(said: str) -> RealmError:
    """Explain what bubblewrap printed when it could not make a sandbox."""
    said = " ".join(said.split())[:500] or "bubblewrap ended without a word"
    if "Unknown option" in said:
        return _unavailable(said, _INSTALL)
    if any(words in said.lower() for words in _DENIALS):
        return _unavailable(said, _NAMESPACES)
    return _unavailable(said, "Check the folders that the sandbox lists.", may_pass=True)


def _unavailable(why: str, hint: str, **details: bool) -> RealmError:
    message = f"The sandbox cannot be made, so nothing was run: {why.rstrip('.')}."
    return RealmError(Diagnostic(Code.SANDBOX_UNAVAILABLE, message, hint, details=details))
