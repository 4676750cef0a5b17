"""An `http` step sends one request. Variables fill its author's text, and never data."""

import secrets
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Self
from urllib.parse import SplitResult, quote

from realm_compiler.program.arguments import VARIABLE
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.evaluation.text import as_text
from realm_grammar.templates import parse_template
from realm_grammar.templates.rendering import compute
from realm_grammar.values import Json, JsonObject, thaw, with_texts
from realm_runtime.adapters import settings
from realm_runtime.adapters.contract import Action, Context, StepError, Warned
from realm_runtime.adapters.http import URL_PUNCTUATION, Exchange, query_text
from realm_runtime.adapters.pages import Pages
from realm_runtime.adapters.web import Encoded, Site
from realm_runtime.codes import Code
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.maps import mapped
from realm_runtime.interpreter.scope import Visible, moment
from realm_runtime.interpreter.state import RunState
from realm_runtime.programs.arguments import Unset, filled
from realm_runtime.workers.job import Job, Unable
from realm_runtime.workers.workspaces import Workspaces

_STAND_IN = f"{secrets.randbits(128):039}"
"""While the run's data is filled in, this takes the place of a variable's `${`."""


async def prepare_request(workspaces: Workspaces, job: Job) -> Action:
    values = workspaces.variables()
    require_variables(job.step.request, str(job.work), values)
    request = await job.ledger.read(lambda run: Request.of(run, job.work, values))
    return partial(_send, job, request)


def require_variables(written: JsonObject, step: str, values: Mapping[str, str]) -> None:
    try:
        with_texts(written, lambda text: filled(text, values))
    except Unset as unset:
        message = f"The request of step '{step}' needs the variable {unset}, which is not set."
        hint = "Set it in the shell or in the project's .env, then continue the run."
        raise Unable(Diagnostic(Code.SECRET_UNRESOLVED, message, hint)) from None


@dataclass(frozen=True, slots=True)
class Request:
    url: SplitResult = field(repr=False)
    query: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    body: Json = field(repr=False)

    @classmethod
    def of(cls, run: RunState, work: Work, values: Mapping[str, str]) -> Self:
        """Raises StepError or RealmError."""
        written, given = run.plan.steps[work.step].request, _arguments(run, work, values)
        query = given.get("query", {})
        if written["method"] == "DELETE":
            for name in (n for n in written.get("query", ()) if not query_text({n: query.get(n)})):
                raise _refused(f"'{name}' has no value, and a DELETE without it could remove all")
        try:
            url = settings.address(_url(run, work, values), "url")
            headers = {
                name.lower(): settings.header_value(value, name)
                for name, value in given.get("headers", {}).items()
            }
        except ValueError as error:
            raise _refused(str(error)) from None
        if "auth" in given:
            headers["authorization"] = (
                f"Basic {b64encode(as_text(given['auth']).encode()).decode()}"
            )
        body = given.get("json")
        if "form" in given:
            body = Encoded("application/x-www-form-urlencoded", query_text(given["form"]))
        elif "body" in given:
            body = Encoded("text/plain; charset=utf-8", as_text(given["body"]))
        if body is None and written.keys() & {"json", "form", "body"}:
            raise _refused("its body has no value")
        return cls(url, query_text(query), headers, body)


def _arguments(run: RunState, work: Work, values: Mapping[str, str]) -> JsonObject:
    variables: list[str] = []

    def with_stand_ins(text: str) -> str:
        for reference in VARIABLE.finditer(text):
            text = text.replace(reference[0], f"{_STAND_IN}<{len(variables)}>")
            variables.append(filled(reference[0], values))
        return text

    def put_back(text: str) -> str:
        for number, value in enumerate(variables if _STAND_IN in text else ()):
            text = text.replace(f"{_STAND_IN}<{number}>", value)
        return text

    mapping = with_texts(thaw(run.plan.steps[work.step].arguments), with_stand_ins)
    made: JsonObject = with_texts(mapped(run, work, mapping, "its request"), put_back)
    return made


def _url(run: RunState, work: Work, values: Mapping[str, str]) -> str:
    """Each value is encoded, so that it stays one segment of the path or one field of the query."""
    template, url = parse_template(run.plan.steps[work.step].request["url"]), ""
    now = moment(run.first_claimed_at.get(work, run.last.at))
    for part in template.body:
        if isinstance(part, str):
            pieces = VARIABLE.split(part)[::3]
            # A variable's address may end in a slash, where the author has written one too.
            for text, reference in zip(pieces, [*VARIABLE.finditer(part), None], strict=True):
                url = url.removesuffix("/") if text.startswith("/") and url else url
                url += quote(text, URL_PUNCTUATION + "[]#")
                given = filled(reference[0], values).strip() if reference else ""
                url += quote(given, safe="") if "?" in url else given
            continue
        value = compute(template.text, part, Visible(run, work), now, None).value  # type: ignore[arg-type]
        if not isinstance(value, str | int | float) or (
            "?" not in url and value in ("", ".", "..")
        ):
            raise _refused("a value in its URL is empty, '.', '..', a list or a map")
        settings.address(url, "url")  # The host is whole before any data follows.
        url += quote(as_text(value), safe="")
    return url


def _refused(why: str) -> StepError:
    return StepError(f"The request was not sent: {why}. Correct that.", code=Code.ARGUMENT_REFUSED)


async def _send(job: Job, request: Request, _params: JsonObject, context: Context) -> Json:
    written, credential = (
        job.step.request,
        request.headers.get("authorization", "").partition(" ")[2],
    )
    variable = VARIABLE.match(written["url"])  # Its value would be hidden in a message.
    name = f"${{{variable['name']}}}" if variable else ""
    site = Site(request.url, request.headers, [credential] if credential else [], name)
    shown = written["url"].replace("context.resources.", "")  # Few write the long spelling.
    exchange = Exchange(site, f"{written['method']} '{shown}'", context.cancelled)
    url = site.url("", request.query)
    reply = await exchange.send(written["method"], url, request.body, context.idempotency_key)
    if written.get("pages"):
        pages = Pages(written["pages"], exchange.what)
        most = written["pages"]["max_pages"]
        items = await site.pages(reply, exchange.page, exchange.what, pages.read, most)
        return {"status": reply.status, "data": pages.data, "items": items}
    if "pages" not in written:
        exchange.require_last_page(
            reply, "'pages: true' for all 'items', or 'pages: false' for one page"
        )
    if isinstance(result := exchange.result(reply), Warned):
        context.warn(result.warning)
        return result.result
    return result
