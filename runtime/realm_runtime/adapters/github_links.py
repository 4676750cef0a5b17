"""Finds the issues that a pull request's description says it closes."""

import re

_NOT_PROSE = re.compile(
    r"<!--.*?(?:-->|\Z)"
    r"|^[ ]{0,3}(?P<fence>`{3,}+(?![^\n]*`)|~{3,}+).*?(?:^[ ]{0,3}(?P=fence)|\Z)"
    r"|(?<!`)(?P<ticks>`++)[^\n]*?(?<!`)(?P=ticks)(?!`)",
    re.DOTALL | re.MULTILINE,
)
_CLOSING = re.compile(
    r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)(?::[ \t]*|[ \t]+)"
    r"(?:(?P<repo>[\w.-]+/[\w.-]+)?#|GH-|(?P<page>https?://[^\s/]+/[\w.-]+/[\w.-]+)/issues/)"
    r"(?P<number>[1-9][0-9]{0,9})\b",
    re.IGNORECASE,
)


def closed_issues(description: str, repo: str, repo_page: str) -> list[int]:
    """Their numbers, in order of mention. Code and comments do not count.

    Nor do other repositories: anyone can write a description, and the token may read private ones.
    """
    numbers = [
        int(found["number"])
        for found in _CLOSING.finditer(_NOT_PROSE.sub("\n", description))
        if (found["repo"] or found["page"] or repo).lower() in (repo.lower(), repo_page.lower())
    ]
    return list(dict.fromkeys(numbers))
