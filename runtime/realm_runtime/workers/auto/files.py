"""The `read`, `list` and `write` steps work on the files of the project."""

import fcntl
import glob
import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from realm_compiler.files.project import is_file, is_folder
from realm_compiler.files.project_files import nearest_file
from realm_compiler.program import actions
from realm_compiler.program.data_steps import format_of
from realm_compiler.program.plan import Step
from realm_grammar.diagnostics import RealmError
from realm_grammar.limits import MAX_DATA_FILE_BYTES, MAX_LISTED_PATHS, MIB
from realm_grammar.models import describe
from realm_grammar.spelling import suggest
from realm_grammar.values import Json, JsonObject
from realm_runtime.adapters.contract import Action, Context, StepError
from realm_runtime.adapters.files.errors import ContentError, past_limit
from realm_runtime.adapters.files.reading import content_of
from realm_runtime.adapters.files.writing import bytes_of
from realm_runtime.codes import Code
from realm_runtime.projects import Project
from realm_runtime.projects.calling import call
from realm_runtime.projects.protected import require_no_workflow, require_unprotected
from realm_runtime.system.files import replace_file
from realm_runtime.workers.job import Job
from realm_runtime.workers.workspaces import Workspaces

_SAMPLE_BYTES = 256 * 1024
_ENDING = re.compile(r"\.[A-Za-z0-9]+$")


async def prepare_file(
    workspaces: Workspaces, job: Job, action: actions.Data, params: JsonObject
) -> Action:
    files = Files(workspaces.project, job.step, job.path)
    if isinstance(action, actions.Read):
        return partial(call, files.read)
    if isinstance(action, actions.List):
        return partial(call, files.list)
    if not action.written.get("append"):
        await workspaces.require_own_file(job, os.path.normpath(str(params.get("path"))))
    return partial(call, files.write)


@dataclass(frozen=True)
class Files:
    """A relative path starts at the folder of the step's workflow. Each method raises StepError."""

    project: Project
    step: Step
    part: str
    """This is the path of the used workflow that the step is part of, or an empty text."""

    @property
    def _folder(self) -> Path:
        return self.project.origin.of_part(self.part).path

    def _to_read(self, name: Json) -> Path:
        with _explained("read", name):
            path = self.project.readable(self._folder / name, name, self.step)
            if not os.path.lexists(path):
                hint = suggest(nearest_file(path), "A path starts at the workflow's folder.")
                raise ContentError(f"there is no {path}. {hint}", Code.FILE_MISSING)
            if not is_file(path):  # To open a pipe would wait for a writer.
                raise ContentError(
                    "it is no ordinary file. For a folder's files, use 'list'.", Code.FILE_MISSING
                )
        return path

    def to_write(self, name: Json) -> Path:
        with _explained("write", name):
            path = self.project.folders.writable(self._folder / name, f"The file '{name[:300]}'")
            if name.endswith("/") or (os.path.lexists(path) and not is_file(path)):
                raise ContentError(
                    "it is a folder, or no ordinary file. Name a file.", Code.FILE_ERROR
                )
            require_unprotected(self.project, path, self._folder, name)
        return path

    def read(self, params: JsonObject, context: Context) -> JsonObject:
        return self.content(params.get("path"), context.warn) | {"path": params["path"]}

    def content(self, name: Json, warn: Callable[[str], object] = str) -> JsonObject:
        path = self._to_read(name)
        with _explained("read", name), path.open("rb") as file:
            if len(data := file.read(MAX_DATA_FILE_BYTES + 1)) > MAX_DATA_FILE_BYTES:
                raise past_limit(f"{MAX_DATA_FILE_BYTES // MIB} MiB")
            return content_of(data, str(name), self.step, warn)

    def list(self, params: JsonObject, _context: Context) -> JsonObject:
        with _explained("list", pattern := params.get("pattern")):
            assert isinstance(pattern, str)
            start = self._folder / os.path.dirname(re.split(r"[*?[]", pattern)[0])  # noqa: PTH120
            self.project.folders.allowed(start, f"The pattern '{pattern[:300]}'")
            if not is_folder(start):
                raise ContentError(
                    f"there is no folder {start}. Check the pattern.", Code.FILE_MISSING
                )
            if is_folder(self._folder / pattern):
                pattern = f"{glob.escape(pattern.rstrip('/'))}/*"
            any_case = _ENDING.sub(
                lambda it: "".join(f"[{c.lower()}{c.upper()}]" for c in it[0]), pattern
            )
            found: dict[Path, str] = {}
            for name in glob.iglob(any_case, root_dir=self._folder, recursive=True):  # noqa: PTH207
                # Office keeps a lock beside each document that is open.
                if is_file(path := self._folder / name) and not path.name.startswith("~$"):
                    found.setdefault(self.project.readable(path, name, self.step), name)
                if len(found) > MAX_LISTED_PATHS:
                    raise past_limit(f"{MAX_LISTED_PATHS:,} files")
        return {"paths": sorted(found.values())}

    def write(self, params: JsonObject, _context: Context) -> JsonObject:
        assert isinstance(self.step.action, actions.Write)
        path, settings = self.to_write(name := params.get("path")), self.step.action.written
        with _explained("write", name):
            if params.get("content") is None:
                raise ContentError(
                    "its 'content' has no value. Give it a fallback.", Code.VALUE_MISSING
                )
            made = partial(
                bytes_of,
                params["content"],
                settings.get("format") or format_of(str(name)),
                settings,
            )
            data = made()
            require_no_workflow(path, data, str(name))
            path.parent.mkdir(parents=True, exist_ok=True)
            if not settings.get("append"):
                replace_file(
                    path, data, stat.S_IMODE(path.stat().st_mode) if is_file(path) else None
                )
                return {"path": name}
            with path.open("a+b", buffering=0) as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                size = file.seek(0, os.SEEK_END)
                data = made(_edges(file.fileno(), size, data.isascii()))
                try:
                    while data:
                        data = data[file.write(data) :]
                    os.fsync(file.fileno())
                except OSError:
                    file.truncate(size)  # A full disk must not leave half a row.
                    raise
        return {"path": name}


def _edges(file: int, size: int, adds_ascii: bool) -> bytes:
    """Of a long file, read only the start and the end, so that each append costs the same."""
    start = os.pread(file, _SAMPLE_BYTES, 0)
    if size <= _SAMPLE_BYTES or (start.isascii() and not adds_ascii):  # Its encoding is not told.
        return os.pread(file, size, 0)
    end = os.pread(file, 4, size - 4)
    if b"\0" in start:
        return start + end
    lines = start[: max(map(start.rfind, b"\r\n")) + 1]
    return lines + (b"" if end[-1:] in b"\r\n" else b"?")


@contextmanager
def _explained(verb: str, name: Json) -> Iterator[None]:
    if not (isinstance(name, str) and name.strip()) or "\0" in name:
        message = f"Cannot {verb} {describe(name)}, which is no path. Give it a file's path."
        raise StepError(message, code=Code.ARGUMENT_REFUSED)
    try:
        yield
    except ContentError as error:
        raise StepError(f"Cannot {verb} '{name[:300]}': {error}", code=error.code) from None
    except (OSError, UnicodeEncodeError) as error:
        why = getattr(error, "strerror", None) or "this locale cannot spell it"
        message = f"Cannot {verb} '{name[:300]}': {why}. Check the path and its permissions."
        raise StepError(message, code=Code.FILE_ERROR) from None
    except RealmError as error:
        fault = error.diagnostic
        raise StepError(f"{fault.message}. {fault.hint}", code=fault.code) from None
