"""Patterns of files, which are written as in a .gitignore."""

import re
from collections.abc import Callable, Iterable


def matcher(patterns: Iterable[str]) -> Callable[[str], bool | None]:
    """Its function gives False for a path that a pattern leaves out, and None if none fits."""
    from pathspec import GitIgnoreSpec

    lines = []
    for pattern in (re.sub(r"^(!?)\./", r"\1/", each) for each in patterns):
        lines.append(pattern)
        # Unlike in git, to leave out a folder leaves out all in it.
        if pattern.startswith("!") and (name := pattern[1:].rstrip("/")):
            lines.append(f"!{name}/**" if "/" in name else f"!**/{name}/**")
    spec = GitIgnoreSpec.from_lines(lines)
    return lambda path: spec.check_file(path.replace("\n", " ")).include


def checked_pattern(pattern: str) -> str:
    """Raises ValueError for one that could never fit."""
    if ".." in pattern.lstrip("!").split("/") or "{{" in pattern or pattern.startswith("#"):
        raise ValueError("must lead down from the check's 'cwd', with no '..', '#' or template")
    try:
        matcher([pattern])
    except (ValueError, re.error):
        raise ValueError("must be a pattern as in a .gitignore") from None
    return pattern
