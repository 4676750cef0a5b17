"""Finds the workflow files under a folder."""

import os
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from realm.cli.console.terminal import tell
from realm.text.plain import one_line
from realm_compiler.pipeline import WORKFLOW_FILE_NAMES
from realm_grammar.diagnostics import RealmError
from realm_grammar.limits import MAX_FILE_BYTES
from realm_grammar.source import read_source

_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")
_FIRST_CONTENT = re.compile(r"^(?!%|---[ \t]*(?:#|$))(?:--- )?([ \t]*)([^\s#])", re.MULTILINE)
_STEPS_KEY = r"""["']?steps["']?[ \t]*:"""
_STEP_KEY = re.compile(
    r"""(?:^[ \t]*(?:- +)?|[{,][ \t]*)["']?(?:execution|use_template)["']?[ \t]*:""", re.MULTILINE
)


def find_workflows(folder: Path) -> list[Path]:
    """In sorted order. What cannot be read is named on stderr."""
    return sorted(filter(_is_workflow, _yaml_files(folder)))


def real_path(path: Path) -> Path:
    """Unlike `Path.resolve`, this takes a loop of links."""
    return Path(os.path.realpath(path))


def _yaml_files(top: Path) -> Iterator[Path]:
    # A link to a folder above `top` would lead out of the search and back into it.
    seen = set(real_path(top).parents)
    waiting = deque([top])
    while waiting:
        folder = waiting.popleft()
        if (real := real_path(folder)) in seen:
            continue
        seen.add(real)
        for entry in _entries(folder):
            if not os.path.isdir(entry):  # noqa: PTH112
                if entry.suffix in (".yaml", ".yml"):
                    yield entry
            elif not _is_skipped(entry):
                # Links go last, so that a folder is reported under its own name.
                (waiting.append if entry.is_symlink() else waiting.appendleft)(entry)


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError as error:
        _note_unread(folder, error)
        return []


def _is_skipped(folder: Path) -> bool:
    if folder.name.startswith(".") or folder.name == "node_modules":
        return True
    return any(os.path.lexists(folder / marker) for marker in _ENVIRONMENT_MARKERS)


def _is_workflow(file: Path) -> bool:
    try:
        if file.name in WORKFLOW_FILE_NAMES:
            # A broken link is worth a report; reading a pipe would never end.
            return not file.is_fifo()
        return file.is_file() and _looks_like_workflow(_text_of(file))
    except OSError as error:
        _note_unread(file, error)
        return False


def _text_of(file: Path) -> str:
    try:
        return read_source(file).text
    except RealmError:
        # A workflow that is too large or badly encoded must be found, to be told so.
        with file.open(encoding="utf-8-sig", errors="replace") as stream:
            return stream.read(MAX_FILE_BYTES).replace("\0", "")


def _looks_like_workflow(text: str) -> bool:
    """Judged without parsing, so that broken YAML is found too."""
    first = _FIRST_CONTENT.search(text)
    if not first:
        return False
    indent, character = first.groups()
    top_level = r"[{,]\s*" if character == "{" else f"^(?:{indent})?"
    return bool(re.search(top_level + _STEPS_KEY, text, re.MULTILINE) and _STEP_KEY.search(text))


def _note_unread(path: Path, error: OSError) -> None:
    tell(one_line(f"Not searched: {path} ({error.strerror})"))
