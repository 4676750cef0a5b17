"""The byte strings to look for, given a secret: what decoding the text cannot lead back to."""

import json
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import quote

from realm_runtime.redaction.escapes import layers, to_bytes

SHORTEST_SPELLING = 4
_SHORTEST_BASE64 = 6
_URL_SAFE = bytes.maketrans(b"+/", b"-_")


def spellings(secret: str) -> set[bytes]:
    whole = {to_bytes(secret), to_bytes(secret.strip())}
    with suppress(UnicodeEncodeError):  # The bytes of a variable that is not UTF-8.
        whole.add(secret.encode("utf-8", "surrogateescape"))
    whole = {data for data in whole if len(data) >= SHORTEST_SPELLING}
    # Decoding the text also decodes what looks like an escape in the secret, so both are decoded.
    found = {
        layer.data
        for data in {*whole, secret.encode("ascii", "backslashreplace")}
        for layer in layers(data)
        if layer.data
    }
    for data in whole:
        found |= {data.hex().encode(), data.hex().upper().encode()}
    for data in whole | _escaped(secret):
        for encoded in _base64(data):
            found |= {encoded, encoded.translate(_URL_SAFE)}
    return found


def _escaped(secret: str) -> set[bytes]:
    """As it stands in the JSON and the forms that are commonly put into base64."""
    in_json = (json.dumps(secret, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False))
    return {*map(to_bytes, in_json), quote(to_bytes(secret), safe="").encode()}


def _base64(data: bytes) -> Iterator[bytes]:
    """On its own, and the characters that it alone decides at each of the three alignments."""
    yield from (b64encode(data), b64encode(data).rstrip(b"="))
    for before, shared in ((0, 0), (1, 2), (2, 3)):
        core = b64encode(bytes(before) + data)[shared : (before + len(data)) * 4 // 3]
        if len(core) >= _SHORTEST_BASE64:
            yield core
