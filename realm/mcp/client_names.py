"""Finds what a client calls itself.

Stateless HTTP keeps nothing of an older client's `initialize`. So that client is given a session
id which spells its name, and which it sends with each request.
"""

from contextlib import suppress
from typing import Any

from mcp.server.context import ServerRequestContext

from realm.text.plain import one_line
from realm_grammar.values import Json, well_formed

SESSION_HEADER = "mcp-session-id"
_WIDTH = 200


def client_name(context: ServerRequestContext[Any]) -> str | None:
    if params := context.session.client_params:
        return _tidy(f"{params.client_info.name} {params.client_info.version}") or None
    headers, name = getattr(context.request, "headers", {}), ""
    with suppress(ValueError):
        name = bytes.fromhex(headers.get(SESSION_HEADER, "")).decode()
    return _tidy(name or headers.get("user-agent", "")) or None


def session_id_for(message: Json) -> str | None:
    match message:
        case {"method": "initialize", "params": {"clientInfo": {"name": name, "version": version}}}:
            return _tidy(f"{name} {version}").encode().hex()
    return None


def _tidy(name: str) -> str:
    return one_line(well_formed(name).strip(), _WIDTH)
