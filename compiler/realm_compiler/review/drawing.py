"""This module writes a plan's graph in the Mermaid and Graphviz languages."""

import re

from realm_compiler.program.plan import Plan, Step

# Mermaid reads Markdown, HTML and its own keywords even between quotes.
_MERMAID_MARKUP = re.compile(r"[^\w-]|(?<![^\W_])[_-]|_(?![^\W_])")
# Mermaid's brackets, and the attributes for Graphviz.
_SHAPES = {
    "agent": ("(", ")", "shape=box, style=rounded"),
    "auto": ("[", "]", "shape=box"),
    "guard": ("{", "}", "shape=diamond"),
    "finalizer": ("[[", "]]", "shape=box, peripheries=2"),
    "gate": ("{{", "}}", "shape=hexagon"),
    "join": ("([", "])", "shape=ellipse"),
}


def mermaid(plan: Plan) -> str:
    """Nodes are numbered, as a name such as `end` cannot be an id."""
    ids = {name: f"s{number}" for number, name in enumerate(plan.steps, 1)}
    lines = ["flowchart TD"]
    for name, step in plan.steps.items():
        opening, closing, _ = _shape(step)
        label = "<br/>".join(map(_mermaid_text, _label(step)))
        lines.append(f'  {ids[name]}{opening}"{label}"{closing}')
    for before, after in plan.graph.edges:
        arrow = "-.->" if plan.steps[after].when or plan.steps[after].undoes else "-->"
        lines.append(f"  {ids[before]} {arrow} {ids[after]}")
    return "\n".join(lines)


def dot(plan: Plan) -> str:
    lines = [f"digraph {_dot_id(plan.id)} {{"]
    for name, step in plan.steps.items():
        # In a label, Graphviz reads HTML entities.
        label = r"\n".join(_dot_text(line).replace("&", "&amp;") for line in _label(step))
        lines.append(f'  {_dot_id(name)} [label="{label}", {_shape(step)[2]}];')
    for before, after in plan.graph.edges:
        style = " [style=dashed]" if plan.steps[after].when or plan.steps[after].undoes else ""
        lines.append(f"  {_dot_id(before)} -> {_dot_id(after)}{style};")
    return "\n".join([*lines, "}"])


def _shape(step: Step) -> tuple[str, str, str]:
    return _SHAPES["gate" if step.gate else step.execution]


def _label(step: Step) -> list[str]:
    facts = (
        step.name,
        step.execution,
        step.for_each and f"for each of {step.for_each}",
        step.until and f"until {' and '.join(step.until)}",
        step.model and f"model {step.model}",
        *(step.tool_labels if step.acts else ()),
        step.gate and "/".join(step.gate.choices),
    )
    return [fact for fact in facts if fact]


def _mermaid_text(text: str) -> str:
    return _MERMAID_MARKUP.sub(lambda found: f"#{ord(found[0])};", text)


def _dot_id(name: str) -> str:
    return f'"{_dot_text(name)}"'


def _dot_text(text: str) -> str:
    quoted = text.replace("\\", "\\\\").replace('"', '\\"')
    return "".join(c if c.isprintable() else f"\\\\u{ord(c):04x}" for c in quoted)
