"""Makes what the entries of a manifest name."""

import inspect
import json
import threading
from collections.abc import Callable
from copy import deepcopy

from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.spelling import nearest, suggest
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code as RunCode
from realm_runtime.projects.code_files import CodeFile
from realm_runtime.projects.failures import project_code
from realm_runtime.projects.importing import import_file
from realm_runtime.projects.manifest import Entry
from realm_runtime.projects.values import Section

UNSUPPORTED: dict[Section, tuple[str, ...]] = {
    "adapters": ("airtable", "gorgias", "mock", "notion", "parcelpanel", "shopify"),
    "handlers": ("check_quotes",),
}

Factory = Callable[[JsonObject], object]
"""From an entry's config to its handler or adapter. Raises RealmError."""


class Instances:
    """Calls an entry's factory once for each config. Threads may share it."""

    def __init__(self) -> None:
        self._made: dict[object, object] = {}
        self._locks: dict[object, threading.Lock] = {}

    def get(self, entry: Entry, factory: Factory, config: JsonObject) -> object:
        key = (
            entry.path,
            entry.file and entry.file.folder,
            entry.use,
            json.dumps(config, sort_keys=True),
        )
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._made:
                self._made[key] = factory(deepcopy(config))
            return self._made[key]


def find_factory(entry: Entry) -> Factory:
    """Raises RealmError if there is none."""
    return _exported(entry, entry.file) if entry.file else _built_in(entry)


def _exported(entry: Entry, file: CodeFile) -> Factory:
    path = file.resolve()
    with project_code(f"Importing '{file.written}'", file.root):
        module = import_file(path, file.root)
        factory = getattr(module, entry.export, None)
    if not callable(factory):
        guess = nearest(entry.export, (n for n, value in vars(module).items() if callable(value)))
        message = f"'{file.written}' has no function '{entry.export}'."
        hint = suggest(guess, f"Define it, or name the factory as {file.written}#name.")
        raise RealmError(Diagnostic(RunCode.EXTENSION_INVALID, message, hint))

    def make(config: JsonObject) -> object:
        with project_code(f"The factory '{entry.use}'", file.root):
            made = factory({"id": entry.name, "config": config})
        if inspect.iscoroutine(made):
            made.close()
            message = f"The factory '{entry.use}' is async."
            hint = "Make it a plain function. What it returns may be async."
            raise RealmError(Diagnostic(RunCode.EXTENSION_INVALID, message, hint))
        return made

    return make


def _built_in(entry: Entry) -> Factory:
    from realm_runtime.adapters import BUILT_IN

    known = BUILT_IN if entry.section == "adapters" else {}
    noun = entry.section.removesuffix("s")
    if entry.use not in known:
        hint = f"Use {''.join(f'{name}, ' for name in known)}{'or ' if known else ''}a factory of "
        hint += "your own, as file.py#name."
        if entry.use in UNSUPPORTED[entry.section]:
            message = f"The built-in {noun} '{entry.use}' is not supported."
            raise RealmError(Diagnostic(Code.NOT_SUPPORTED, message, hint))
        guess = nearest(entry.use, known)
        message = f"'{entry.use}' is neither a built-in {noun} nor a Python file."
        hint = suggest(guess, hint)
        raise RealmError(Diagnostic(Code.INVALID_VALUE, message, hint, did_you_mean=guess))

    def make(config: JsonObject) -> object:
        try:
            return known[entry.use](config)
        except ValueError as error:
            message = f"The {entry.use} adapter refuses the config of '{entry.name}': {error}"
            hint = "Correct the entry's 'config'."
            raise RealmError(Diagnostic(Code.INVALID_VALUE, message, hint)) from None

    return make
