"""Finds the project that a workflow belongs to."""

import os
from pathlib import Path

_MARKERS = ("pyproject.toml", "package.json", ".git")


def project_root(folder: Path) -> Path:
    """The closest folder with a marker, else the workflow's own. `folder` has no links in it."""
    marked = (
        candidate
        for candidate in (folder, *folder.parents)
        if any(os.path.exists(candidate / marker) for marker in _MARKERS)  # noqa: PTH110
    )
    return next(marked, folder)


def real_path(path: Path) -> Path:
    """Unlike `Path.resolve`, this takes a loop of links."""
    return Path(os.path.realpath(path))
