"""Fills in the pages. Everything is escaped, and only our own style and script may run."""

import base64
import hashlib
import json
from collections.abc import Callable
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from realm.pages import layout, rows
from realm.pages.tabs import Parts, Tab
from realm.pages.texts import text_html
from realm.text import advice, runs
from realm.text.forms import fields_of
from realm.text.plain import brief, counted, duration, visible
from realm.text.plans import about_group, describe_command, kind_of
from realm_compiler.program.names import unnumbered
from realm_compiler.program.plan import Plan
from realm_grammar.values import Json, compact
from realm_runtime.system import clock
from realm_runtime.views.formats import with_declared


def render(page: str, link: Callable[..., str] | None, tab: Tab, /, **values: object) -> str:
    """Without `link`, the page is rendered as a file that stands alone."""
    parts = Parts()
    html = _environment().get_template(page).render(values, link=link, tab=tab, part=parts.part)
    return parts.written_out(html, tab.parts)


def plan_svg(plan: Plan) -> str:
    """The drawing as a file of its own."""
    return render("plan.svg", None, Tab(), plan=plan)


def content_security_policy() -> str:
    style, script = _allowed(_style()), _allowed(_asset("live.js"))
    return (
        f"default-src 'none'; style-src {style}; script-src {script}; img-src 'self' data:;"
        " frame-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'"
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
    """Characters that could reorder or hide text are shown as escapes."""
    return visible(value) if type(value) is str else value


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
        "about_group": about_group,
        "actor": runs.describe_actor,
        "brief": brief,
        "broken_rules": runs.broken_rules,
        "change": runs.describe_change,
        "closing": runs.describe_closing,
        "command": describe_command,
        "compact": compact,
        "cost": runs.describe_cost,
        "counted": counted,
        "duration": duration,
        "effect": runs.describe_effect,
        "expiry": runs.describe_expiry,
        "failure": runs.describe_failure,
        "fields_of": fields_of,
        "kind": kind_of,
        "moment": _moment,
        "note": runs.describe_note,
        "numbered": lambda items: list(enumerate(items, 1)),
        "pretty": _pretty,
        "short_cost": runs.short_cost,
        "text": text_html,
        "unnumbered": unnumbered,
        "with_declared": with_declared,
    }
    environment.globals |= {
        "advice": advice,
        "layout": layout,
        "rows": rows,
        "style": Markup(_style()),
        "graph_style": Markup(_asset("graph.css")),
        "script": Markup(_asset("live.js")),
        "policy": content_security_policy(),
    }
    return environment
