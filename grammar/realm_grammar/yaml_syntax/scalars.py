"""What an unquoted scalar means under YAML 1.2's core rules: `yes`, `on` and dates are text."""

import math
import re

from realm_grammar.values import Json

_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(
    r"(?P<decimal>[-+]?[0-9]+)|(?P<prefixed>0o[0-7]+|0x[0-9a-fA-F]+)"
    r"|(?P<real>[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)"
    r"|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)"
)
_LONGEST_NUMBER = 1000


def plain_value(text: str) -> Json:
    """Raises ValueError for a number that JSON cannot hold."""
    if text in _WORDS:
        return _WORDS[text]
    number = _NUMBER.fullmatch(text)
    if number is None:
        return text
    if len(text) > _LONGEST_NUMBER:
        raise ValueError(f"This number has more than {_LONGEST_NUMBER:,} digits")
    if number["decimal"] or number["prefixed"]:
        return int(text, 10 if number["decimal"] else 0)
    if number["real"] and math.isfinite(value := float(text)):
        return value
    raise ValueError(f"'{text}' is not a finite number, so JSON cannot hold it")
