"""The sandboxed Jinja program that walks a template's tree.

It is the same for every template, so nothing a user wrote becomes Jinja source, and a long
template costs no compiling.
"""

from jinja2.sandbox import ImmutableSandboxedEnvironment

from realm_grammar.templates.parser import For, If

_SOURCE = """\
{% macro write(nodes, scope) -%}
  {% for node in nodes if node != "" -%}
    {% if node is branching -%}
      {{ write(branch(node, scope), scope) -}}
    {% elif node is looping -%}
      {% for inner in scopes(node, scope) -%}
        {{ write(node.body, inner) -}}
      {% else -%}
        {{ write(node.otherwise, scope) -}}
      {% endfor -%}
    {% else -%}
      {{ show(node, scope) -}}
    {% endif -%}
  {% endfor -%}
{% endmacro -%}
{{ write(body, {}) }}"""

_SANDBOX = ImmutableSandboxedEnvironment()
_SANDBOX.tests["branching"] = lambda node: isinstance(node, If)
_SANDBOX.tests["looping"] = lambda node: isinstance(node, For)

PROGRAM = _SANDBOX.from_string(_SOURCE)
"""Runs with a template's `body` and the functions `show`, `branch` and `scopes`."""
