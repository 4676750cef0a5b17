"""A stored plan may have a pattern that is refused today, which Python's `re` then matches."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from realm_compiler.schemas.patterns import pattern_fault
from realm_compiler.schemas.references import outline, standalone
from realm_grammar.values import Json, JsonObject, compact


def keywords_for(root: Json, validator: Callable[[str], Any]) -> dict[str, Any]:
    """Give what replaces each keyword that reads patterns, or nothing if the engine's own serve."""
    for node in outline(root).nodes.values() if isinstance(root, dict) else ():
        named = node.get("patternProperties")
        if any(map(_for_re, [node.get("pattern"), *(named if isinstance(named, dict) else ())])):
            keys = ("pattern", "patternProperties", "additionalProperties")
            return {key: partial(_Keyword, key, root, validator) for key in keys}
    return {}


def _for_re(pattern: Json) -> re.Pattern[str] | None:
    try:
        is_refused = isinstance(pattern, str) and pattern_fault(pattern)
        return re.compile(pattern, re.ASCII) if is_refused else None
    except (re.error, ValueError, OverflowError, RecursionError):
        return None


class _Keyword:
    def __init__(
        self, key: str, root: Json, validator: Callable[[str], Any], node: JsonObject, *_: object
    ) -> None:
        self._key, self._root, self._validator, self._node = key, root, validator, node

    def validate(self, value: Json) -> None:
        own = self._node[self._key]
        if self._key == "pattern":
            if isinstance(value, str) and not self._matches(own, value):
                raise ValueError(f'must match pattern "{own}"')
            return
        for name, item in value.items() if isinstance(value, dict) else ():
            by_pattern = self._node.get("patternProperties", {}).items()
            parts = [part for pattern, part in by_pattern if self._matches(pattern, name)]
            if self._key == "additionalProperties":
                parts = [] if parts or name in self._node.get("properties", ()) else [own]
            if not all(self._fits(standalone(self._root, part), item) for part in parts):
                raise ValueError(f"must have a property '{name}' only as '{self._key}' allows")

    def _matches(self, pattern: str, text: str) -> bool:
        compiled = _for_re(pattern)
        return bool(compiled.search(text)) if compiled else self._fits({"pattern": pattern}, text)

    def _fits(self, schema: Json, value: Json) -> bool:
        return bool(self._validator(compact(schema)).is_valid(value))
