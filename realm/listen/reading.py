"""A request's bytes as the data that a trigger reads."""

import re
from collections.abc import Iterable, Mapping
from urllib.parse import unquote_to_bytes

from realm.web.guards import Refusal
from realm_grammar.expressions import DottedNames
from realm_grammar.source import decode
from realm_grammar.values import Json, JsonObject, parse_json

_FORM = re.compile(rb"\w+=")
_FIELD = re.compile(rb"([^&=]+)=?([^&]*)")
_WHOLE_ESCAPES = re.compile(rb".{1,65536}[^%]*", re.DOTALL)


def header_texts(raw: Iterable[tuple[bytes, bytes]]) -> dict[str, str]:
    """The first value of each header, as UTF-8. Other bytes are kept, and no param takes them."""
    texts: dict[str, str] = {}
    for name, value in raw:
        texts.setdefault(name.decode("latin-1").lower(), value.decode(errors="surrogateescape"))
    return texts


def is_form(body: bytes) -> bool:
    return _FORM.match(body) is not None


def request_data(headers: Mapping[str, str], body: bytes, *, takes_forms: bool) -> JsonObject:
    """What `body.…` and `headers.…` read."""
    try:
        return {"body": _value(body, takes_forms), "headers": DottedNames(headers)}
    except ValueError as error:
        raise Refusal(400, f"The body is not JSON: {error}") from None


def _value(body: bytes, takes_forms: bool) -> Json:
    # GitHub and Slack can send their JSON as the field `payload` of a form.
    if not (body.startswith(b"payload=") or (takes_forms and is_form(body))):
        return parse_json(decode(body).strip() or "{}")
    fields: dict[str, str] = {}
    for field in _FIELD.finditer(body):
        fields.setdefault(_unquoted(field[1]), _unquoted(field[2]))
    if fields.get("payload") == "":
        raise ValueError("the form's payload is empty")
    return parse_json(fields["payload"]) if "payload" in fields else fields


def _unquoted(text: bytes) -> str:
    """In pieces, as urllib takes many times the text's size in memory."""
    pieces = (piece[0].replace(b"+", b" ") for piece in _WHOLE_ESCAPES.finditer(text))
    return b"".join(map(unquote_to_bytes, pieces)).decode()
