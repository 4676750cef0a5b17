"""Translate a template's tree to sandboxed Jinja.

Text and expressions are referred to by number, so nothing a user wrote becomes Jinja source.
Each body is a macro, because Python refuses more than 20 nested loops in one function, and
branches stand side by side, because it reads a run of `elif` by recursion.
"""

from dataclasses import dataclass
from functools import lru_cache

from jinja2 import Template
from jinja2.sandbox import ImmutableSandboxedEnvironment

from realm_grammar.templates.analysis import filter_faults
from realm_grammar.templates.parser import Body, For, If, parse_template

_SANDBOX = ImmutableSandboxedEnvironment()


@dataclass(frozen=True)
class Program:
    """Runs with `nodes` and the functions `show`, `branch` and `scopes`."""

    jinja: Template
    nodes: tuple[object, ...]


@lru_cache(maxsize=256)
def translate(text: str) -> Program:
    template = parse_template(text)
    if fault := next(filter_faults(template), None):
        raise fault
    nodes: list[object] = []
    macros: list[str] = []

    def ask(function: str, node: object) -> str:
        nodes.append(node)
        return f"{function}(nodes[{len(nodes) - 1}], scope)"

    def statement(node: object) -> str:
        if isinstance(node, If):
            bodies = (*(body for _, body in node.branches), node.otherwise)
            return f"{{% set taken = {ask('branch', node)} %}}" + "".join(
                f"{{% if taken == {index} %}}{call(body)}{{% endif %}}"
                for index, body in enumerate(bodies)
            )
        if isinstance(node, For):
            head = f"{{% for scope in {ask('scopes', node)} %}}"
            return head + call(node.body) + "{% else %}" + call(node.otherwise) + "{% endfor %}"
        return f"{{{{ {ask('show', node)} }}}}"

    def call(body: Body) -> str:
        source = "".join(statement(node) for node in body if node != "")
        if not source:
            return ""
        name = f"body{len(macros)}"
        macros.append(f"{{% macro {name}(scope) %}}{source}{{% endmacro %}}")
        return f"{{{{ {name}(scope) }}}}"

    main = call(template.body)
    return Program(_SANDBOX.from_string("".join(macros) + main), tuple(nodes))
