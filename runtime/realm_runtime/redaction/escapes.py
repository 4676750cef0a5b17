"""One decoder for backslash, percent and HTML escapes and colour codes, in UTF-8 bytes."""

import re
import sys
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sized
from html.entities import html5
from itertools import accumulate

_MOST_ROUNDS = 6
_BLOCK_BYTES = 8192
_IN_NO_ESCAPE = re.compile(rb'[\s",/=]')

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
    """Data as it was given."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    def original_span(self, start: int, end: int) -> tuple[int, int]:
        return start, end


class _Decoded(Layer):
    """Another layer with its escapes read. Offsets are worked out only for a block with a hit."""

    def __init__(self, source: Layer) -> None:
        self._source, self._readings = source, _Readings()
        self._cuts = _cuts(source.data)
        blocks = ["".join(self._pieces(n)[1]).encode("latin-1") for n in range(len(self._cuts) - 1)]
        self._block_starts = _starts(blocks, 0)
        self._offsets: dict[int, tuple[list[int], list[int]]] = {}
        super().__init__(b"".join(blocks))

    def original_span(self, start: int, end: int) -> tuple[int, int]:
        return self._source.original_span(self._origin(start)[0], self._origin(end - 1)[1])

    def _pieces(self, block: int) -> tuple[list[str], list[str]]:
        """A block as written and as read: plain text and escapes, in turn."""
        # Many small pieces are joined faster as text than as bytes.
        text = self._source.data[self._cuts[block] : self._cuts[block + 1]].decode("latin-1")
        written = _ESCAPE.split(text)
        read = written.copy()
        read[1::2] = map(self._readings.__getitem__, written[1::2])
        return written, read

    def _origin(self, position: int) -> tuple[int, int]:
        """The span in the source that one byte came from."""
        block = bisect_right(self._block_starts, position) - 1
        if block not in self._offsets:
            before, after = self._pieces(block)
            self._offsets[block] = (
                _starts(before, self._cuts[block]),
                _starts(after, self._block_starts[block]),
            )
        written, read = self._offsets[block]
        piece = bisect_right(read, position) - 1
        if piece % 2:
            return written[piece], written[piece + 1]
        start = written[piece] + position - read[piece]
        return start, start + 1


class _Readings(dict[str, str]):
    def __missing__(self, escape: str) -> str:
        read = self[escape] = _read_escape(escape).decode("latin-1")
        return read


def layers(data: bytes) -> Iterator[Layer]:
    """The data as it is, then after each round of decoding that finds an escape."""
    layer = Layer(data)
    yield layer
    for _ in range(_MOST_ROUNDS):
        if not _may_hold_escapes(layer.data) or (decoded := _Decoded(layer)).data == layer.data:
            return
        yield (layer := decoded)


def _may_hold_escapes(data: bytes) -> bool:
    return len(data.translate(None, b"\\%&\x1b")) < len(data)


def _cuts(data: bytes) -> list[int]:
    """Bounds of blocks small enough for the processor's cache, never inside an escape."""
    cuts = [0]
    while gap := _IN_NO_ESCAPE.search(data, cuts[-1] + _BLOCK_BYTES):
        cuts.append(gap.start())
    return [*cuts, len(data)]


def _starts(pieces: Iterable[Sized], first: int) -> list[int]:
    return list(accumulate(map(len, pieces), initial=first))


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
