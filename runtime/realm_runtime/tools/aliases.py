"""Tool names that every model provider accepts."""

import hashlib
import re

MAX_ALIAS_CHARS = 64
_DIGEST_CHARS = 12
_PLAIN_LABEL = re.compile(r"[A-Za-z0-9-]+(_[A-Za-z0-9-]+)*:[A-Za-z0-9_-]+")


def alias_of(label: str) -> str:
    """`server__tool` where that is safe and unambiguous, else the tool's name and a digest.

    It depends on the label alone, so it is the same in every step and drive. Only the first form
    holds `__`, and never at its start: the forms cannot meet each other or the answer tool.
    """
    if _PLAIN_LABEL.fullmatch(label) and len(label) < MAX_ALIAS_CHARS:
        return label.replace(":", "__")
    words = re.findall(r"[A-Za-z0-9-]+", label.partition(":")[2])
    readable = "_".join(words)[: MAX_ALIAS_CHARS - _DIGEST_CHARS - 1].rstrip("_") or "tool"
    return f"{readable}_{hashlib.sha256(label.encode()).hexdigest()[:_DIGEST_CHARS]}"
