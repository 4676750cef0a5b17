"""One decoder for backslash, percent and HTML escapes and colour codes, in UTF-8 bytes."""

import re
import sys
from bisect import bisect_right
from collections.abc import Sequence
from html.entities import html5
from itertools import accumulate

_MOST_ROUNDS = 6

# `\"` and its like are no escapes here: the search skips backslashes anyway.
_ESCAPE = re.compile(
    r"""(
      %HH | %uHHHH
    | \\ (?: [\\abeEfnrtvNLP_]
           | u[dD][89abAB]HH \\u[dD][c-fC-F]HH | uHHHH | U00HHHHHH | [ux]\{H{1,6}\}
           | x[cdCD]H \\x[89abAB]H | x[eE]H (?:\\x[89abAB]H){2} | x[fF]H (?:\\x[89abAB]H){3} | xHH
           | 3[0-3]O \\2OO | 3[45]O (?:\\2OO){2} | 36O (?:\\2OO){3} | [0-3]OO | OO? )
    | & (?: \\{0,4} \# (?: [0-9]{1,7} | [xX]H{1,6} ) | [A-Za-z][A-Za-z0-9]{1,31}+ ) \\{0,4} ;
    | \x1b \[ [0-9;:]{0,40} [mK]
    )""".replace("H", "[0-9a-fA-F]").replace("O", "[0-7]"),
    re.VERBOSE,
)
_LETTERS = dict(zip("\\abeEfnrtvNLP_", "\\\a\b\x1b\x1b\f\n\r\t\v\x85\u2028\u2029\xa0", strict=True))


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def join_surrogates(text: str) -> str:
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


class Layer:
    """The data after some rounds of decoding, with the way back to the original's offsets."""

    __slots__ = ("_offsets", "_read", "_source", "_written", "data")

    def __init__(
        self,
        data: bytes,
        source: "Layer | None" = None,
        written: Sequence[str] = (),
        read: Sequence[str] = (),
    ) -> None:
        """`written` and `read` are the source and this, as plain text and escapes in turn."""
        self.data, self._source, self._written, self._read = data, source, written, read
        self._offsets: tuple[list[int], list[int]] | None = None

    def decoded(self) -> "Layer | None":
        """The next layer, unless there is no escape left."""
        # Many small pieces are joined far faster as text than as bytes.
        written = _ESCAPE.split(self.data.decode("latin-1"))
        if len(written) == 1:
            return None
        read = written.copy()
        read[1::2] = map(_Readings().__getitem__, written[1::2])
        layer = Layer("".join(read).encode("latin-1"), self, written, read)
        return layer if layer.data != self.data else None

    def original_span(self, start: int, end: int) -> tuple[int, int]:
        if self._source is None:
            return start, end
        return self._source.original_span(self._origin(start)[0], self._origin(end - 1)[1])

    def _origin(self, position: int) -> tuple[int, int]:
        """The span in the source that one byte came from."""
        self._offsets = self._offsets or (_starts(self._read), _starts(self._written))
        read, written = self._offsets
        piece = bisect_right(read, position) - 1
        if piece % 2:
            return written[piece], written[piece + 1]
        start = written[piece] + position - read[piece]
        return start, start + 1


class _Readings(dict[str, str]):
    def __missing__(self, escape: str) -> str:
        read = self[escape] = _read_escape(escape).decode("latin-1")
        return read


def layers(data: bytes) -> list[Layer]:
    """The data as it is, then after each round of decoding that finds an escape."""
    found = [Layer(data)]
    while len(found) <= _MOST_ROUNDS and _may_hold_escapes(found[-1].data):
        if not (layer := found[-1].decoded()):
            break
        found.append(layer)
    return found


def _may_hold_escapes(data: bytes) -> bool:
    return len(data.translate(None, b"\\%&\x1b")) < len(data)


def _starts(pieces: Sequence[str]) -> list[int]:
    return list(accumulate(map(len, pieces), initial=0))


def _read_escape(escape: str) -> bytes:
    lead, body = escape[0], escape[1:]
    if lead == "\x1b":
        return b""
    if lead == "%" and len(body) == 2:
        return bytes.fromhex(body)
    read = _read_reference(body.replace("\\", "")) if lead == "&" else _read_backslash(body)
    return to_bytes(read or escape)


def _read_reference(body: str) -> str | None:
    if body[0] != "#":
        return html5.get(body)
    return _character(int(body[2:-1], 16) if body[1] in "xX" else int(body[1:-1]))


def _read_backslash(body: str) -> str | None:
    if body in _LETTERS:
        return _LETTERS[body]
    codes = [
        int(code, 8) if code.isdigit() else int(code.strip("xuU{}"), 16)
        for code in body.split("\\")
    ]
    if len(codes) == 1:
        return _character(codes[0])
    if body[0] == "u":
        return join_surrogates("".join(map(chr, codes)))
    try:
        return bytes(codes).decode()
    except UnicodeDecodeError:
        return bytes(codes).decode("latin-1")


def _character(code: int) -> str | None:
    return chr(code) if code <= sys.maxunicode else None
