"""How values are written into a prompt, and how large the result may be."""

from collections.abc import Iterator, Mapping

from realm_grammar.javascript import number_text
from realm_grammar.limits import MAX_VALUE_BYTES, MIB
from realm_grammar.values import Json, compact


class RenderLimit(Exception):
    """Rendering went past a limit, which the message names."""


def check_size(size: int) -> None:
    if size > MAX_VALUE_BYTES:
        raise RenderLimit(
            f"The rendered text is larger than the limit of {MAX_VALUE_BYTES // MIB} MiB"
        )


def as_text(value: Json) -> str:
    """Strings as they are, numbers as JavaScript writes them, the rest as indented JSON."""
    if isinstance(value, str):
        return value
    pieces, size = [], 0
    for piece in _json_pieces(value, "\n"):
        size += len(piece)
        check_size(size)
        pieces.append(piece)
    return "".join(pieces)


def _json_pieces(value: Json, new_line: str) -> Iterator[str]:
    """The `json` module has no way to write floats as JavaScript does."""
    if not isinstance(value, Mapping | list | tuple):
        yield number_text(value) if isinstance(value, float) else compact(value)
        return
    opening, closing = ("{", "}") if isinstance(value, Mapping) else ("[", "]")
    inner = new_line + "  "
    yield opening
    for index, item in enumerate(value):
        yield f",{inner}" if index else inner
        if isinstance(value, Mapping):
            yield f"{compact(item)}: "
            item = value[item]
        yield from _json_pieces(item, inner)
    yield new_line + closing if value else closing
