"""Where a project's variables come from. A dotenv file is data, and sets nothing in the process."""

import io
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.programs.arguments import INHERITED
from realm_runtime.projects.manifest import read_regular_file
from realm_runtime.system import ENV_FILE


@dataclass(frozen=True, repr=False)
class Variables:
    environ: Mapping[str, str]
    """This is the process's own environment."""
    asked: Mapping[str, str]
    """Those of the files that --env-file named, for this process or when the run began."""
    dotenv: Mapping[str, str]
    """Those of the project's file, which whoever can write to the project may have set."""
    secrets: Mapping[str, str]
    """Those of `secrets.dotenv`, which is the same file unless realm.yaml names another."""

    @cached_property
    def values(self) -> Mapping[str, str]:
        """What `${NAME}` gives. A program inherits its PATH and its proxy from these too."""
        data = {name: value for name, value in self.dotenv.items() if not INHERITED.fullmatch(name)}
        return {**_as_exported(data), **self.trusted}

    @cached_property
    def trusted(self) -> Mapping[str, str]:
        return {**self.environ, **_as_exported(self.asked)}

    def beside(self, key_variable: str) -> Mapping[str, str]:
        """Those that may say where this key is sent. A file cannot redirect another's key."""
        if key_variable in self.trusted:
            return self.trusted
        is_named = key_variable in self.secrets
        same_file = {n: it for n, it in self.dotenv.items() if (n in self.secrets) == is_named}
        return {**same_file, **self.trusted}

    def secret(self, name: str, sources: Iterable[str]) -> str | None:
        places = (self.environ if source == "env" else self.secrets for source in sources)
        return next((place[name] for place in (self.asked, *places) if name in place), None)


def _as_exported(values: Mapping[str, str]) -> Mapping[str, str]:
    """A program gets the file's bytes, even where the locale's encoding lacks their letters."""
    return {name: os.fsdecode(value.encode()) for name, value in values.items()}


def env_files(environ: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(filter(None, environ.get(ENV_FILE, "").split(os.pathsep)))


def read_dotenv(path: Path, *, is_strict: bool = False) -> Mapping[str, str]:
    """Raises RealmError. A project's .env may serve other programs, so it need not be strict."""
    values, faulty_line = _parsed(read_regular_file(path, "dotenv file").text)
    if is_strict and faulty_line:
        message = f"Line {faulty_line} of the dotenv file '{path}' cannot be read."
        raise RealmError(Diagnostic(Code.FILE_UNREADABLE, message, "Write it as NAME=value."))
    return values


@lru_cache(maxsize=64)
def _parsed(text: str) -> tuple[Mapping[str, str], int]:
    from dotenv.parser import parse_stream

    lines = list(parse_stream(io.StringIO(text)))
    faulty = (it.original for it in lines if it.error)
    numbers = (line + text[: -len(text.lstrip())].count("\n") for text, line in faulty)
    return {it.key: it.value for it in lines if it.key and it.value is not None}, next(numbers, 0)
