"""Finds the values of a manifest's secrets."""

import io
from collections import ChainMap
from collections.abc import Iterator, Mapping
from functools import lru_cache

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.projects.layout import is_file
from realm_runtime.projects.manifest import Manifest, read_regular_file
from realm_runtime.projects.values import Placeholders

_SHORTEST_HIDDEN = 4


class Secrets:
    """A manifest's sources, as they are now."""

    def __init__(self, manifest: Manifest, environ: Mapping[str, str]) -> None:
        self._manifest, self._environ = manifest, environ
        self._dotenv = manifest.path.parent / (manifest.secrets.dotenv or ".env")
        self.unreadable: tuple[Diagnostic, ...] = ()
        names = {*(name for _, name in manifest.uses), *manifest.secrets.redact}
        sources = [environ if s == "env" else self._read_dotenv() for s in manifest.secrets.sources]
        self._found = ChainMap(*({n: s[n] for n in names if n in s} for s in sources))

    def to_hide(self) -> dict[str, str]:
        """A name under `redact` is also looked for in the environment, where code can read it."""
        environ, redact = self._environ, self._manifest.secrets.redact
        values = {name: environ[name] for name in redact if name in environ} | dict(self._found)
        return {name: value for name, value in values.items() if len(value) >= _SHORTEST_HIDDEN}

    def values(self, placeholders: Placeholders) -> tuple[dict[str, str], set[str]]:
        """The text of each secret in use, and the names of those that are placeholders."""
        names = {name for _, name in self._manifest.uses}
        lacking = names if placeholders == "always" else names - self._found.keys()
        texts = {n: f"<sentinel:{n}>" if n in lacking else _as_utf8(self._found[n]) for n in names}
        return texts, lacking

    def diagnostics(self, placeholders: Placeholders) -> Iterator[Diagnostic]:
        if placeholders == "always":
            return
        for fault in self.unreadable:
            yield _as_warning(fault) if placeholders else fault
        places: dict[str, list[str]] = {}
        for place, name in self._manifest.uses:
            if name not in self._found:
                keys = ".".join(map(str, place.path))
                places.setdefault(name, []).append(f"{keys} ({self._manifest.position(place)})")
        for name, used in places.items():
            fault = self._unresolved(name, used)
            yield _as_warning(fault) if placeholders else fault

    def _unresolved(self, name: str, used: list[str]) -> Diagnostic:
        sources = self._manifest.secrets.sources
        labels = {"dotenv": f"dotenv ({self._dotenv})", "env": "env (the environment)"}
        searched = ", ".join(labels[source] for source in dict.fromkeys(sources))
        hint = f"Set {name} in one of them."
        if "env" not in sources:
            hint = f"Set {name} there, or add 'env' to 'secrets.sources' to read the environment."
        return Diagnostic(
            Code.SECRET_UNRESOLVED,
            f"The secret {name} is not set. It is used at {', '.join(used)}. Searched: {searched}.",
            hint,
            key=name,
        )

    def _read_dotenv(self) -> Mapping[str, str]:
        # A folder called .env is commonly a virtual environment.
        if self._manifest.secrets.dotenv is None and not is_file(self._dotenv):
            return {}
        try:
            return _variables(read_regular_file(self._dotenv, "dotenv file").text)
        except RealmError as error:
            self.unreadable = tuple(
                Diagnostic(d.code, d.message, d.hint) for d in error.diagnostics
            )
            return {}


def _as_utf8(value: str) -> str:
    """Under an ASCII locale, the environment holds an accented letter as escaped bytes."""
    return value.encode(errors="surrogateescape").decode(errors="surrogateescape")


def _as_warning(fault: Diagnostic) -> Diagnostic:
    stand_in = f"<sentinel:{fault.key}> stands in for it." if fault.key else "It counts as empty."
    message = f"{fault.message.rstrip('.')}. {stand_in}"
    return Diagnostic(Code.EXTENSION_SENTINEL, message, fault.hint, "warn", key=fault.key)


@lru_cache(maxsize=64)
def _variables(text: str) -> Mapping[str, str]:
    import dotenv

    values = dotenv.dotenv_values(stream=io.StringIO(text), interpolate=False)
    return {name: value for name, value in values.items() if value is not None}
