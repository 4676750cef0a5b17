"""Finds settings of the user's own that would turn Realm off, which are not Realm's to change."""

import json
from collections.abc import Callable, Iterator

from realm.connect.documents import JsonDocument, TomlDocument
from realm_grammar.values import Json


def _is(wanted: bool) -> Callable[[Json], bool]:
    return lambda value: value is wanted


def _has_realm(value: Json) -> bool:
    return isinstance(value, list) and "realm" in value


_SWITCHES: dict[str, dict[str, Callable[[Json], bool]]] = {
    ".claude/settings.local.json": {
        "disableAllHooks": _is(True),
        "disabledMcpjsonServers": _has_realm,
    },
    ".codex/config.toml": {"features.hooks": _is(False), "mcp_servers.realm.enabled": _is(False)},
    ".gemini/settings.json": {
        "mcp.allowed": lambda value: isinstance(value, list) and "realm" not in value,
        "mcp.excluded": _has_realm,
        "hooksConfig.enabled": _is(False),
    },
    "opencode.json": {"mcp.realm.enabled": _is(False)},
    "opencode.jsonc": {"mcp.realm.enabled": _is(False)},
}
_PLAIN_JSON = (".claude/settings.local.json", ".mcp.json", ".codex/hooks.json")


def obstacles(name: str, content: bytes) -> Iterator[str]:
    """Say what the user must change in this file, which can be parsed."""
    text = content.decode("utf-8-sig")
    if name in _PLAIN_JSON:
        try:
            json.loads(text)
        except ValueError:
            yield f"Take the comments and trailing commas out of {name}, which must be plain JSON."
    for key, is_off in _SWITCHES.get(name, {}).items():
        value = (TomlDocument if name.endswith(".toml") else JsonDocument)(text).value
        for part in key.split("."):
            value = value.get(part) if isinstance(value, dict) else None
        if is_off(value):
            yield f"Change '{key}' in {name}. As it is, it turns Realm's server or its hooks off."
