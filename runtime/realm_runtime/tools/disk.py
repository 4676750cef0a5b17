"""Where a path leads for a tool server that runs on this machine, once links are followed."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Self
from urllib.parse import unquote, urlsplit

from realm_compiler.program.settings import ToolServer
from realm_grammar.locations import is_under


@dataclass(frozen=True, slots=True)
class View:
    """One way in which a server may read a path."""

    start: Path
    """The folder from which a relative path starts."""
    home: str
    tidies_first: bool
    """It takes out `..` before it follows links, as Node does and the system does not."""

    def is_under(self, path: str, folder: str) -> bool | None:
        """Only a path that can be judged as it is written is judged on the disk."""
        as_written = is_under(path, folder)
        if as_written is None or ("://" in folder and not folder.startswith("file://")):
            return as_written
        try:
            return self._real(path).is_relative_to(self._real(folder))
        except (OSError, ValueError, RecursionError):
            return None

    def _real(self, path: str) -> Path:
        if path.startswith("file://"):
            path = unquote(urlsplit(path).path)
        whole = self.start / _with_home(path, self.home)
        return Path(os.path.realpath(os.path.normpath(whole) if self.tidies_first else whole))


@dataclass(frozen=True, slots=True)
class ServerDisk:
    folder: Path
    """The server starts here."""
    home: str
    settings: tuple[str, ...]
    """The values of its arguments and of its own variables."""

    @classmethod
    def of(cls, declared: ToolServer, started: ToolServer, workflow_folder: Path) -> Self:
        """`started` is the server with its variables and params filled in."""
        values = (word.partition("=")[2] if word[:1] == "-" else word for word in started.args)
        settings = (*values, *(started.env[name] for name in declared.env))
        return cls(workflow_folder / started.cwd, started.env.get("HOME", "~"), settings)

    def views(self) -> Iterator[View]:
        """A server that is given a folder, as a file server is, may start relative paths there."""
        named = (self.folder / _with_home(value, self.home) for value in self.settings)
        starts = dict.fromkeys([self.folder, *filter(os.path.isdir, named)])
        for start, tidies_first in product(starts, (False, True)):
            yield View(start, self.home, tidies_first)


def _with_home(path: str, home: str) -> str:
    return home + path[1:] if path.partition("/")[0] == "~" else path
