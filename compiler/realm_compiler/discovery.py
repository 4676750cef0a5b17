"""Finds the workflow files under a folder."""

import os
import re
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from realm_compiler.files.project import WORKFLOW_FILE_NAMES, real_path
from realm_grammar.documents.steps import ACTION_KEYS
from realm_grammar.documents.workflow import WORKFLOW_KEYS
from realm_grammar.limits import MAX_FILE_BYTES
from realm_grammar.source import Source, decode
from realm_grammar.spelling import nearest

_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")
_FIRST_CONTENT = re.compile(r"^(?!%|---[ \t]*(?:#|$))(?:--- )?([ \t]*)([^\s#])", re.MULTILINE)
_STEPS_KEY = r"""["']?steps["']?[ \t]*:"""
_KEY = re.compile(r"""(^ *|[{,] *)["']?(steps|trigger|events)["']?[ \t]*:""", re.MULTILINE)
_TOP_LEVEL_KEY = re.compile(r"""^["']?([\w$-]+)["']?[ \t]*:""", re.MULTILINE)
_LIST_OF_STEPS = re.compile(r"\A\s*- |^steps:\s*- ", re.MULTILINE)
_FIRST_STEP_IS_A_LIST = re.compile(
    r"^steps:\s*(?:#.*+\s*+)*+[^\s:]+:\s*(?:#.*+\s*+)*+[-\[]", re.MULTILINE
)
"""So it is in a file of scripted turns, whose answers may have any keys."""
_STEP_KEY = re.compile(
    r"""(?:^[ \t]*(?:- +)?|[{,][ \t]*)["']?(?:execution|use_template)["']?[ \t]*:""", re.MULTILINE
)
_SHORT_KEYS = {*ACTION_KEYS, "prompt", "prompt_file", "returns", "for_each", "gate", "abort_unless"}
_SHORT_STEP_KEY = re.compile(
    rf"""(?:^[ \t]+|[{{,][ \t]*)["']?(?:{"|".join(_SHORT_KEYS)}|uses)["']?[ \t]*:""",
    re.MULTILINE,
)


def find_workflows(folder: Path, note: Callable[[str], None], having: str = "") -> list[Path]:
    """In sorted order. `note` is told of each file or folder that cannot be read.

    `having` is a pattern that their text must hold.
    """
    found = []
    for file in _yaml_files(folder, note):
        with _noting(file, note):
            if _is_workflow(file) and (not having or re.search(having, _text_of(file))):
                found.append(file)
    return sorted(found)


@contextmanager
def _noting(path: Path, note: Callable[[str], None]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        note(f"Not searched: {path} ({error.strerror})")


def _yaml_files(top: Path, note: Callable[[str], None]) -> Iterator[Path]:
    # A link to a folder above `top` would lead out of the search and back into it.
    seen = set(real_path(top).parents)
    waiting = deque([top])
    while waiting:
        folder = waiting.popleft()
        if (real := real_path(folder)) in seen:
            continue
        seen.add(real)
        entries = []
        with _noting(folder, note):
            entries = sorted(folder.iterdir())
        for entry in entries:
            if not os.path.isdir(entry):  # noqa: PTH112
                if entry.suffix.lower() in (".yaml", ".yml"):
                    yield entry
            elif not _is_skipped(entry):
                # Links go last, so that a folder is reported under its own name.
                (waiting.append if entry.is_symlink() else waiting.appendleft)(entry)


def _is_skipped(folder: Path) -> bool:
    if folder.name.startswith(".") or folder.name == "node_modules":
        return True
    return any(os.path.lexists(folder / marker) for marker in _ENVIRONMENT_MARKERS)


def _is_workflow(file: Path) -> bool:
    if file.name.lower() in WORKFLOW_FILE_NAMES:
        # A broken link is worth a report; reading a pipe would never end.
        return not file.is_fifo()
    return file.is_file() and is_workflow_text(file.name, _text_of(file))


def _text_of(file: Path) -> str:
    """One that is too large or badly encoded must be found, to be told so."""
    with file.open("rb") as stream:
        return decode(stream.read(MAX_FILE_BYTES), "replace")


def _looks_like_workflow(text: str) -> bool:
    """Judged without parsing, so that broken YAML is found too."""
    first = _FIRST_CONTENT.search(text)
    if not first:
        return False
    indent, character = first.groups()
    top_level = r"[{,]\s*" if character == "{" else f"^(?:{indent})?"
    return bool(re.search(top_level + _STEPS_KEY, text, re.MULTILINE) and _STEP_KEY.search(text))


def is_workflow_text(name: str, text: str) -> bool:
    """Also one that only uses others, or that has no step so far."""
    if _looks_like_workflow(text):
        return True
    keys = set(_TOP_LEVEL_KEY.findall(text))
    has_our_keys = all(key in WORKFLOW_KEYS or key.startswith("x-") for key in keys)
    is_ours = name.lower() in WORKFLOW_FILE_NAMES or keys >= {"id", "version", "steps"}
    # A misspelt key at the top must not hide a file, and another tool's file has keys of its own.
    are_near = all(
        key in WORKFLOW_KEYS or key.startswith("x-") or nearest(key, WORKFLOW_KEYS) for key in keys
    )
    has_steps = "steps" in keys or (not keys and re.match(r"\s*\{", text) and _KEY.search(text))
    is_short = has_steps and _SHORT_STEP_KEY.search(text) and (are_near or "prompt:" in text)
    is_short = is_short and not _FIRST_STEP_IS_A_LIST.search(text)
    return bool(is_short or (is_ours and has_our_keys)) and not _LIST_OF_STEPS.search(text)


def may_have_trigger(source: Source | None) -> bool:
    """Judged without parsing, as the YAML may be broken. A key deeper than `steps` is not one."""
    if source is None:
        return True
    keys = _KEY.findall(source.text)
    top = min((len(before) for before, key in keys if key == "steps"), default=sys.maxsize)
    served = ("trigger", "events")
    in_flow_style = all(before.strip() for before, key in keys if key == "steps")
    return any(key in served and (in_flow_style or len(before) <= top) for before, key in keys)
