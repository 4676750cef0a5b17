"""An `http` step names its host itself, has one body at most, and says how to find its pages."""

import re
from collections.abc import Iterator

from realm_compiler.checks.kinds import without_effect
from realm_compiler.declarations.parts import DeclaredStep
from realm_compiler.declarations.workflow import Workflow
from realm_compiler.program.arguments import VARIABLE
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath
from realm_grammar.documents.data import HttpDocument, PagesDocument
from realm_grammar.expressions import Expression, SyntaxFault
from realm_grammar.input_maps import MapFault, leaves, parse_map
from realm_grammar.templates import Template, filter_faults, uses
from realm_grammar.values import texts_in
from realm_grammar.vocabulary import SAFE_METHODS

_START = re.compile(r"(?i)https?://|\$\{")
_WHOLE_HOST = re.compile(r"(?i)(https?://[^/?#]+|\$[^/?#]*)[/?]")
_IN_A_TAG = re.compile(r"\{\{(?:(?!\}\}).)*?\$\{\w", re.DOTALL)
_OF_A_REPLY = ("data", "headers", "status", "page")


def check_requests(workflow: Workflow) -> Iterator[Diagnostic]:
    for step in workflow.to_check:
        if (request := step.fields.http) is None:
            continue
        yield from _check_variables(step)
        if isinstance(request, str):
            yield from _check_url(step, ("http",), request)
        else:
            yield from _check_url(step, ("http", "url"), request.url)
            yield from _check_request(step, request)


def _invalid(step: DeclaredStep, keys: KeyPath, message: str, hint: str) -> Diagnostic:
    return step.fault(Code.INVALID_VALUE, step.place(*keys), message, hint)


def _check_url(step: DeclaredStep, keys: KeyPath, url: str) -> Iterator[Diagnostic]:
    template = step.templates.get(keys)
    body = template.body if isinstance(template, Template) else (url,)
    before_data = VARIABLE.sub("$", str(body[0]))
    if len(body) > 1 and not _WHOLE_HOST.match(before_data):
        hint = (
            "Begin it with a fixed address or a variable, and a '/', as in '${API}/{{ item.id }}'."
        )
        yield _invalid(step, keys, "the run's data would choose the host of its request", hint)
    elif not _START.match(url):
        hint = "Begin it with https://, or with a variable, as in '${API}/issues'."
        yield _invalid(step, keys, "its URL names no host", hint)
    elif not all(isinstance(part, str | Expression) for part in body):
        hint = "Use {{ a if test else b }}, or put the field under 'query'."
        yield _invalid(step, keys, "a URL cannot hold a {% block %}", hint)


def _check_variables(step: DeclaredStep) -> Iterator[Diagnostic]:
    for keys, text in texts_in(step.data_settings["http"], ("http",)):
        names = [found["name"] for found in VARIABLE.finditer(text)]
        if odd := next((name for name in names if not name.isidentifier()), None):
            hint = "Write ${NAME}. For the text itself, write {{ '$' }}{...}."
            yield _invalid(step, keys, f"'${{{odd}}}' names no variable", hint)
        elif names and _IN_A_TAG.search(text):
            hint = "Write it outside the braces. For a user and password, write 'auth'."
            yield _invalid(step, keys, "a variable cannot be part of an expression", hint)


def _check_request(step: DeclaredStep, request: HttpDocument) -> Iterator[Diagnostic]:
    def not_allowed(key: str, why: str, hint: str) -> Diagnostic:
        place = step.place("http", key, on_key=True)
        return step.fault(Code.KEY_NOT_ALLOWED, place, f"'{key}' is not allowed {why}", hint)

    bodies = request.bodies
    if bodies[1:]:
        yield not_allowed(bodies[1], f"beside '{bodies[0]}'", "A request has one body.")
    elif bodies and request.verb in SAFE_METHODS:
        yield not_allowed(bodies[0], f"in a {request.verb}", "Write 'query', or another method.")
    if request.pages and request.verb != "GET":
        yield not_allowed("pages", f"in a {request.verb}", "Ask for each page in a 'repeat' group.")
    if request.max_pages and not request.pages:
        message = "'max_pages' has no effect without 'pages'"
        yield without_effect(step, ("http", "max_pages"), message, "Add 'pages', or remove it.")
    for name in request.headers:
        if name.lower() == "host" and ("http", "headers", name) in step.templates:
            message, hint = "the run's data would choose the host of its request", "Write it out."
            yield _invalid(step, ("http", "headers", name), message, hint)
    if isinstance(request.pages, PagesDocument):
        yield from _check_pages(step, request.pages)


def _check_pages(step: DeclaredStep, pages: PagesDocument) -> Iterator[Diagnostic]:
    hint = f"Write an expression over the reply's {', '.join(_OF_A_REPLY)}, as in 'data.next'."
    written = {"items": pages.items, "next": pages.next}
    for leaf in leaves(parse_map(written, ("http", "pages"), is_stored=False)):
        try:
            if isinstance(leaf, MapFault):
                raise SyntaxFault(leaf.message, leaf.hint, 0, 0)
            for fault in filter_faults(leaf.template):
                raise fault
            roots = {use.path.segments[0] for use in uses(leaf.template)} - {*_OF_A_REPLY}
            why = roots and f"a reply has no '{min(roots)}'"
        except SyntaxFault as error:
            why = error.message
        if why:
            place = step.place(*leaf.keys)
            yield step.fault(Code.INVALID_INPUT_MAP, place, f"in 'pages', {why}", hint)
