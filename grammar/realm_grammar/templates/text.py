"""How values are written into a prompt, and how large the result may be."""

import json

from realm_grammar.javascript import number_text
from realm_grammar.limits import MAX_VALUE_BYTES, MIB
from realm_grammar.values import Json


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
    if isinstance(value, float):
        return number_text(value)
    return json.dumps(value, indent=2, ensure_ascii=False, default=dict)
