"""Writes an expression as a plan stores it, with one spelling for each meaning."""

import re

from realm_grammar import expressions as ex
from realm_grammar.values import compact

_PLAIN_NAME = re.compile(r"[\w$-]+")
_FUNCTIONS = {"length": "len", "host": "host"}
_LOGIC = ("or", "and")


def canonical(node: ex.Expression) -> str:
    match node:
        case ex.Indexed(segments):
            return f"{canonical(node.owner)}[{segments[-1]}]"
        case ex.Path((root, *names)):
            steps = (f".{n}" if _PLAIN_NAME.fullmatch(n) else f"[{_quoted(n)}]" for n in names)
            return root + "".join(steps)
        case ex.Literal(str(text)):
            return _quoted(text)
        case ex.Literal(value):
            return compact(int(value) if isinstance(value, float) and not value % 1 else value)
        case ex.ListOf(items):
            return f"[{', '.join(map(canonical, items))}]"
        case ex.MapOf(keys, values):
            pairs = (f"{_operand(k)}: {_operand(v)}" for k, v in zip(keys, values, strict=True))
            return f"{{{', '.join(pairs)}}}"
        case ex.Index(operand, key):
            return f"({canonical(operand)})[{canonical(key)}]"
        case ex.Filter():
            return _filter(node)
        case ex.Is(operand, test, others):
            return f"{_operand(operand)} is {test}" + "".join(f"({canonical(x)})" for x in others)
        case ex.Choice(test, then, otherwise):
            return f"{_operand(then)} if {_operand(test)} else {_operand(otherwise)}"
        case ex.Not(operand):
            return f"not {(canonical if isinstance(operand, ex.Not) else _operand)(operand)}"
    assert isinstance(node, ex.Binary)
    return f" {node.operator} ".join(_side(node.operator, side) for side in node.children)


def _side(operator: str, side: ex.Expression) -> str:
    """A test needs no parentheses inside `and` or `or`, unless it is `or` inside `and`."""
    is_looser = isinstance(side, ex.Binary) and (operator, side.operator) == ("and", "or")
    is_test = isinstance(side, ex.Binary | ex.Not) and not is_looser
    return canonical(side) if operator in _LOGIC and is_test else _operand(side)


def _operand(node: ex.Expression) -> str:
    is_call = isinstance(node, ex.Filter) and node.name in _FUNCTIONS
    is_tight = isinstance(node, ex.Path | ex.Literal | ex.ListOf | ex.MapOf | ex.Index)
    return canonical(node) if is_call or is_tight else f"({canonical(node)})"


def _filter(node: ex.Filter) -> str:
    arguments = list(map(_operand, node.arguments))
    if node.name in _FUNCTIONS:
        return f"{_FUNCTIONS[node.name]}({canonical(node.operand)})"
    if not isinstance(node, ex.Operation):
        names = [""] * (len(arguments) - len(node.keywords)) + [f"{k}=" for k in node.keywords]
        given = ", ".join(name + each for name, each in zip(names, arguments, strict=True))
        return f"{_operand(node.operand)} | {node.name}" + (given and f"({given})")
    if node.name == "range":
        return f"range({', '.join([_operand(node.operand), *arguments])})"
    if node.name == "[:]":
        return f"({canonical(node.operand)})[{':'.join(arguments)}]"
    return f"{_operand(node.operand)} {node.name} {arguments[0]}"


def _quoted(text: str) -> str:
    if "'" in text and '"' in text:
        return "(" + """ ~ "'" ~ """.join(f"'{part}'" for part in text.split("'")) + ")"
    return f'"{text}"' if "'" in text else f"'{text}'"
