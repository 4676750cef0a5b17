"""Fills in the pages. Everything is escaped, and only our own style and script may run."""

import base64
import hashlib
import json
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from realm.pages import layout
from realm.text.forms import fields_of
from realm.text.plain import duration, printable
from realm.text.runs import (
    broken_rules,
    describe_actor,
    describe_change,
    describe_cost,
    describe_note,
)
from realm_compiler.plan import Plan
from realm_grammar.values import Json
from realm_runtime.system import clock


def render(page: str, /, **values: object) -> str:
    return _environment().get_template(page).render(values)


def plan_svg(plan: Plan) -> str:
    """The drawing as a file of its own."""
    return render("plan.svg", plan=plan)


def content_security_policy() -> str:
    style, script = _allowed(_style()), _allowed(_asset("live.js"))
    return (
        f"default-src 'none'; style-src {style}; script-src {script}; img-src data:;"
        " connect-src 'self'; form-action 'self'; base-uri 'none'"
    )


def _asset(name: str) -> str:
    return (files("realm.pages") / "templates" / name).read_text("utf-8")


def _style() -> str:
    return _asset("graph.css") + _asset("page.css")


def _allowed(inline: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(inline.encode()).digest()).decode()}'"


def _pretty(value: Json) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def _moment(at: int | str) -> str:
    text = at if isinstance(at, str) else clock.to_text(at)
    return f"{text[:10]} {text[11:19]} UTC"


def _shown(value: object) -> object:
    """Control characters, which could reorder or hide text, are shown as escapes."""
    return printable(value) if type(value) is str else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("realm.pages"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "actor": describe_actor,
        "broken_rules": broken_rules,
        "cost": describe_cost,
        "change": describe_change,
        "note": describe_note,
        "duration": duration,
        "fields_of": fields_of,
        "pretty": _pretty,
        "moment": _moment,
    }
    environment.globals |= {
        "layout": layout,
        "style": Markup(_style()),
        "graph_style": Markup(_asset("graph.css")),
        "script": Markup(_asset("live.js")),
        "policy": content_security_policy(),
    }
    return environment
