"""Arithmetic, slices and `range`, each refused before it would make something too large."""

import math
import operator
from functools import partial

from realm_grammar.evaluation.spec import Absent, FilterSpec, IllTyped
from realm_grammar.evaluation.text import check_digits, check_size, checked_number
from realm_grammar.expressions import json_type
from realm_grammar.values import Json, weight

ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
}


def result_kind(sign: str, left: str, right: str) -> str | None:
    """The JSON type that arithmetic gives for these, if it takes them."""
    if left == right and (left == "number" or (sign == "+" and left in ("string", "array"))):
        return left
    if sign == "*" and {left, right} in ({"number", "string"}, {"number", "array"}):
        return right if left == "number" else left
    return None


def _whole(number: Json) -> int:
    if json_type(number) != "number" or number % 1:
        raise IllTyped("needs a whole number")
    return int(number)


def _calculated(sign: str, left: Json, right: Json) -> Json:
    kind = result_kind(sign, json_type(left), json_type(right))
    if kind is None:
        raise IllTyped(f"cannot take {json_type(left)} and {json_type(right)}")
    if kind != "number" and sign == "*":
        repeated, times = (left, right) if json_type(left) == kind else (right, left)
        check_size(_whole(times) * (len(repeated) if kind == "string" else weight(repeated)))
        return repeated * _whole(times)
    if sign == "**" and left:
        check_digits(right * math.log10(abs(left)))
    try:
        result = ARITHMETIC[sign](left, right)
    except ZeroDivisionError:
        raise IllTyped("divides by zero") from None
    return checked_number(result) if kind == "number" else result


def _slice(value: Json, **bounds: Json) -> Json:
    start, stop, step = (None if each is None else _whole(each) for each in bounds.values())
    if step == 0:
        raise IllTyped("needs a step other than 0")
    return value[start:stop:step]


def _character(text: str, index: Json) -> str:
    if not -len(text) <= _whole(index) < len(text):
        raise Absent("is past the end of the text")
    return text[_whole(index)]


def _range(first: Json, **others: Json) -> list[int]:
    bounds = [_whole(each) for each in (first, *others.values())]
    if bounds[2:] == [0]:
        raise IllTyped("needs a step other than 0")
    numbers = range(*bounds)
    check_size(len(numbers[: 2**31]) * (2 + len(str(max(map(abs, bounds))))))
    return list(numbers)


OPERATIONS = {
    **{sign: FilterSpec(partial(_calculated, sign), "any", "any", "right") for sign in ARITHMETIC},
    "[:]": FilterSpec(_slice, "array string", "same", "start stop step"),
    "[]": FilterSpec(_character, "string", "string", "index"),
    "range": FilterSpec(_range, "number", "array", "stop step"),
}
