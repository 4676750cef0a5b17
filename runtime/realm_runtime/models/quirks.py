"""Other ways to put a request, for a compatible server that refuses the usual one.

None changes what is asked, so each may be tried without telling anyone.
"""

import re
from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple

from realm_grammar.values import Json, JsonObject
from realm_runtime.models import chat_roles

UNSIGNED = "thought_signature"
_OF_ROLES = r"\broles?\b|alternat|\b(user|assistant|tool)\W{0,2} (messages?|turns?)\b"


class _Quirk(NamedTuple):
    words: str
    """A refusal that holds these calls for it."""
    change: Callable[[JsonObject], JsonObject]


def _without(body: JsonObject, *names: str) -> JsonObject:
    """The fields go from the body, and from the parts of its messages."""

    def bare(fields: Json) -> Json:
        kept = {key: value for key, value in fields.items() if key not in names}
        lists = (key for key in ("messages", "input", "content") if isinstance(kept.get(key), list))
        return kept | {key: list(map(bare, kept[key])) for key in lists}

    return dict(bare(body))


def _dropping(words: str, *names: str) -> _Quirk:
    return _Quirk(words, lambda body: _without(body, *names))


def _with_newer_cap(body: JsonObject) -> JsonObject:
    """Ollama passes over the newer name in silence, so the older is tried first."""
    return {"max_completion_tokens" if key == "max_tokens" else key: it for key, it in body.items()}


def _changed(
    change: Callable[[list[JsonObject]], list[JsonObject]], body: JsonObject
) -> JsonObject:
    return body | {"messages": change(body["messages"])} if "messages" in body else body


def _signed(messages: list[JsonObject]) -> list[JsonObject]:
    """Gemini wants a signature on each turn's first call, and takes this for another model's."""
    stand_in = {"extra_content": {"google": {UNSIGNED: "skip_thought_signature_validator"}}}
    return [
        each | {"tool_calls": [stand_in | calls[0], *calls[1:]]}
        if (calls := each.get("tool_calls"))
        else each
        for each in messages
    ]


_QUIRKS = {
    "stream_options": _dropping("stream_options|include_usage", "stream_options"),
    "stream": _dropping(r"\bstream(ing)?\b", "stream", "stream_options"),
    "include": _dropping("encrypted.content.{0,30}not supported|\\binclude\\b", "include"),
    "cache_control": _dropping("cache_control", "cache_control"),
    "breakpoints": _dropping(
        "prompt_cache_(options|breakpoint)", "prompt_cache_options", "prompt_cache_breakpoint"
    ),
    "cache_key": _dropping("prompt_cache_key", "prompt_cache_key"),
    "max_tokens": _Quirk("max_completion_tokens", _with_newer_cap),
    UNSIGNED: _Quirk("thought.signature", partial(_changed, _signed)),
    "tool_role": _Quirk(_OF_ROLES, partial(_changed, chat_roles.without_tool_role)),
    "system_role": _Quirk(
        rf"{_OF_ROLES}|system\W{{0,2}} (message|prompt|instruction)|developer instruction",
        partial(_changed, chat_roles.without_system_role),
    ),
}


def adapted(body: JsonObject, quirks: Collection[str]) -> JsonObject:
    for name in (name for name in _QUIRKS if name in quirks):
        body = _QUIRKS[name].change(body)
    return body


def quirk_for(objection: str, body: JsonObject) -> str | None:
    """Name a change that the refusal calls for, and that this body does not have yet."""
    named = (name for name, quirk in _QUIRKS.items() if re.search(quirk.words, objection, re.I))
    if re.search(r"system|developer", objection, re.I):
        named = (name for name in sorted(named, key="tool_role".__eq__))
    return next((name for name in named if _QUIRKS[name].change(body) != body), None)
