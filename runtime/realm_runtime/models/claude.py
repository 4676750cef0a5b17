"""What a Claude model takes, told from its name at Anthropic or on any cloud."""

import re
from dataclasses import dataclass
from functools import cache

_NAME = re.compile(r"claude-(?:([a-z]+)-)?(\d)(?:[-.](\d)(?!\d))?")
_NEWEST = (99, 0)


@dataclass(frozen=True, slots=True)
class Traits:
    """The defaults are those of another maker's model behind the Messages API."""

    max_output_tokens: int = 16_384
    lacks: tuple[str, ...] = ()
    """The model has no such settings, and refuses a request that has one."""
    has_strict_output: bool = True
    thinks_only_if_asked: bool = False


@cache
def traits_of(model: str) -> Traits:
    if "claude-" not in model:
        return Traits()
    family, version = "", _NEWEST
    if named := _NAME.search(model):
        family, version = named[1], (int(named[2]), int(named[3] or 0))
    lacks = {
        "temperature": version >= (4, 7),
        "effort": version < (4, 5 if family == "opus" else 6),
    }
    return Traits(
        _max_output_tokens(family, version),
        tuple(name for name in lacks if lacks[name]),
        version > (4, 0),
        (4, 7) <= version < (5, 0),
    )


def _max_output_tokens(family: str, version: tuple[int, int]) -> int:
    if version < (3, 7):
        return 8192 if version == (3, 5) else 4096
    return 32_000 if family == "opus" and version < (4, 5) else 64_000
