"""Words whatever project code raises while it is loaded."""

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code

_PACKAGE_NAME = re.compile(r"_realm_project_[0-9a-f]+\.?")


@contextmanager
def project_code(subject: str, root: Path) -> Iterator[None]:
    """Turns anything raised inside, `sys.exit` included, into a RealmError."""
    try:
        yield
    except BaseException as error:
        message = f"{subject} failed{_position(error, root)}: {_described(error)}"
        hint = "Correct the code or its config, and try again."
        if isinstance(error, ModuleNotFoundError):
            hint = "Install it in the Python environment that runs Realm, or correct the import."
        raise RealmError(Diagnostic(Code.EXTENSION_LOAD_FAILED, message, hint)) from None


def _position(error: BaseException, root: Path) -> str:
    """The innermost line that is the project's own."""
    frames = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if _PACKAGE_NAME.match(str(frame.f_globals.get("__name__")))
    ]
    if isinstance(error, SyntaxError) and Path(error.filename or "").is_relative_to(root):
        frames.append((str(error.filename), error.lineno or 1))
    return " at {}:{}".format(*frames[-1]) if frames else ""


def _described(error: BaseException) -> str:
    text = ""
    with suppress(Exception):  # Its __str__ is project code too.
        text = _PACKAGE_NAME.sub("", str(error.msg if isinstance(error, SyntaxError) else error))
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
