"""The pages' routes, and who may see them."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Sequence
from itertools import chain
from urllib.parse import parse_qsl, quote, urlencode

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MultiDict, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route
from starlette.types import Message, Receive, Scope, Send

from realm import Plan, Realm, RealmError
from realm.pages.rendering import content_security_policy, render
from realm.pages.run_page import RunPage, version_of
from realm.pages.tabs import Tab
from realm.text.advice import Flags
from realm.text.plans import steps_as_written
from realm.ui.answering import answer
from realm.ui.lists import PHASES, Lists
from realm.web.guards import Hosts, Refusal, read_body, same_secret
from realm_grammar.limits import MIB
from realm_runtime.codes import Is, classes_of
from realm_runtime.dispatch.runner import Runner
from realm_runtime.engine.operations import DISMISSED

_PAGE_SIZE = 50
_STATUSES = {Is.RETRYABLE: 503, Is.NOT_FOUND: 404, Is.CONFLICT: 409, Is.DAMAGED: 422}
_HEADINGS = {404: "Not found", 422: "The record does not verify"}
_OF_FILES = {"content-security-policy": "frame-ancestors 'self'"}
"""A browser's PDF viewer does not start under the pages' own policy."""
_HEAD_START_SECONDS = 0.5
"""So that the page after an answer already shows the steps that follow."""


class Pages:
    """The token travels in each link. A cookie would also be sent to other local servers.

    Attachments have a token of their own, as a script in a PDF can read its address.
    A page is asked for with GET. Its script then asks for what changed, by posting a `Tab` to
    the same address under `/changes`.
    """

    def __init__(self, store: Realm, runner: Runner, flags: Flags) -> None:
        self._store, self._runner, self._lists = store, runner, Lists(store)
        self._flags = flags
        self._token, self._token_of_files = secrets.token_urlsafe(24), secrets.token_urlsafe(24)
        self._hosts = Hosts("127.0.0.1")
        self._drives: set[asyncio.Task[object]] = set()
        self._latest: tuple[str, RunPage] | None = None
        self._headers = {
            "content-security-policy": f"{content_security_policy()}; frame-ancestors 'none'",
            "x-content-type-options": "nosniff",
            "referrer-policy": "same-origin",
            "cache-control": "no-store",
        }
        pages = {
            "/": self._runs,
            "/waiting": self._waiting,
            "/runs/{run_id}": self._run,
            "/runs/{run_id}/plan": self._plan_of_run,
            "/runs/{run_id}/gates/{gate_id}": self._gate,
            "/workflows": self._workflows,
            "/workflows/{workflow_id}": self._workflow,
        }
        self._routes = Starlette(
            routes=[
                *(Route(path, _for_tab(page)) for path, page in pages.items()),
                *(
                    Route(f"/changes{path}", _for_tab(page), methods=["POST"])
                    for path, page in pages.items()
                ),
                Route("/waiting/next", self._next_gate),
                Route("/runs/{run_id}/gates/{gate_id}", self._answer, methods=["POST"]),
                Route("/runs/{run_id}/advance", self._advance, methods=["POST"]),
                Route("/runs/{run_id}/dismiss", self._dismiss, methods=["POST"]),
                Route("/files/{run_id}/{sha256}", self._file),
            ],
            exception_handlers=dict.fromkeys((RealmError, HTTPException, Refusal), self._refused),
        )

    def link(self, *segments: str, **query: object) -> str:
        given = {name: value for name, value in query.items() if value}
        path = "/".join(quote(segment, safe="") for segment in segments)
        return f"/{path}?{urlencode({'token': self._token_for(f'/{path}'), **given})}"

    def _token_for(self, path: str) -> str:
        return self._token_of_files if path.startswith("/files/") else self._token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        self._hosts.check(request)
        if not same_secret(request.query_params.get("token", ""), self._token_for(scope["path"])):
            raise Refusal(401, "Open the link that `realm ui` printed.")
        own = f"http://{request.headers['host']}"
        is_foreign = request.headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        if request.method == "POST" and (is_foreign or request.headers.get("origin", own) != own):
            raise Refusal(403, "A form can be sent only from Realm's own page.")

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in self._headers.items():
                    headers.setdefault(name, value)
            await send(message)

        await self._routes(scope, receive, send_with_headers)

    def _page(self, name: str, tab: Tab, status: int = 200, /, **values: object) -> Response:
        return HTMLResponse(render(name, self.link, tab, token=self._token, **values), status)

    def _refused(self, request: Request, error: Exception, typed: Sequence[str] = ()) -> Response:
        if self._token_for(request.scope["path"]) != self._token:  # A page has the other token.
            return PlainTextResponse("The run has no such attachment, or it has changed.", 404)
        if isinstance(error, RealmError):
            fault = error.diagnostic
            status = next(
                (n for kind, n in _STATUSES.items() if kind in classes_of(fault.code)), 400
            )
            message, hint = fault.message, fault.hint
        else:
            status = (
                error.status if isinstance(error, Refusal) else getattr(error, "status_code", 400)
            )
            message, hint = str(error), ""
        said = {"heading": _HEADINGS.get(status, "Not done"), "message": message, "hint": hint}
        return self._page("refusal.html", Tab(), status, typed=typed, **said)

    def _runs(self, request: Request, tab: Tab) -> Response:
        keys = ("find", "workflow", "id", "phase", "attention")
        asked = {key: request.query_params.get(key, "") for key in keys}
        part, exact, number = asked["workflow"], asked["id"], _number(request, "page", 1)
        ids = [exact] if exact else self._lists.ids_like(part) if part else None
        runs = self._lists.runs(
            ids,
            asked["find"],
            asked["phase"],
            bool(asked["attention"]),
            (number - 1) * _PAGE_SIZE,
            _PAGE_SIZE + 1,
        )
        return self._list("runs.html", tab, runs, number, asked=asked, phases=PHASES)

    def _waiting(self, request: Request, tab: Tab) -> Response:
        words, number = request.query_params.get("find", ""), _number(request, "page", 1)
        found = self._lists.questions(words)
        rest = found[(number - 1) * _PAGE_SIZE :]
        return self._list(
            "waiting.html", tab, rest, number, asked={"find": words}, total=len(found)
        )

    def _workflows(self, request: Request, tab: Tab) -> Response:
        number, unreadable = _number(request, "page", 1), self._store.workflows()[1]
        rest = self._lists.workflows()[(number - 1) * _PAGE_SIZE :]
        return self._list("workflows.html", tab, rest, number, asked={}, unreadable=unreadable)

    def _list(
        self, name: str, tab: Tab, rest: Sequence[object], number: int, **values: object
    ) -> Response:
        shown, has_more = rest[:_PAGE_SIZE], len(rest) > _PAGE_SIZE
        return self._page(name, tab, items=shown, number=number, has_more=has_more, **values)

    def _next_gate(self, request: Request) -> Response:
        words = request.query_params.get("find", "")
        found, after = self._lists.questions(words), _number(request, "after", 0)
        first = min(found, key=lambda it: it.opened_at < after, default=None)
        path = ("runs", first.run_id, "gates", first.gate_id) if first else ("waiting",)
        return RedirectResponse(self.link(*path, find=words), 303)

    def _run(self, request: Request, tab: Tab) -> Response:
        run = self._store.view(request.path_params["run_id"])
        if tab.version == (version := version_of(run)):
            return Response(status_code=204)
        # Each fold that is opened needs the same work. Whoever loads the page has it done anew.
        key, latest = f"{run.run_id}/{version}", self._latest
        if not (latest and latest[0] == key and request.method == "POST"):
            self._latest = latest = key, RunPage(self._store, run, self._flags)
        return HTMLResponse(latest[1].html(self.link, tab))

    def _gate(self, request: Request, tab: Tab) -> Response:
        run = self._store.view(request.path_params["run_id"])
        if tab.version == version_of(run):
            return Response(status_code=204)
        if (gate := run.any_gate(request.path_params["gate_id"])) is None:
            raise Refusal(404, "The run has no such gate.")
        words = request.query_params.get("find", "")
        page = RunPage(self._store, run, self._flags)
        return HTMLResponse(page.gate_html(gate, self.link, tab, words))

    def _file(self, request: Request) -> Response:
        page = RunPage(self._store, self._store.view(request.path_params["run_id"]))
        for file in chain(*page.run.attached.values()):
            found = page.attachment(file) if file.sha256 == request.path_params["sha256"] else ""
            if not (isinstance(found, str) or found.text):
                return Response(found.content, headers=_OF_FILES, media_type=found.type)
        raise HTTPException(404)

    def _plan_of_run(self, request: Request, tab: Tab) -> Response:
        return self._plan(self._store.plan_of(request.path_params["run_id"]), tab)

    def _workflow(self, request: Request, tab: Tab) -> Response:
        return self._plan(self._store.workflow(request.path_params["workflow_id"]).plan, tab)

    def _plan(self, plan: Plan, tab: Tab) -> Response:
        return self._page("workflow.html", tab, plan=plan, steps=list(steps_as_written(plan)))

    async def _answer(self, request: Request) -> Response:
        form = {name: text.replace("\r\n", "\n") for name, text in (await _form(request)).items()}
        run_id = await run_in_threadpool(self._store.runtime.resolve, request.path_params["run_id"])
        try:
            gate_id = request.path_params["gate_id"]
            outcome = await run_in_threadpool(answer, self._store, run_id, gate_id, form)
            owner = await run_in_threadpool(self._store.runtime.outbox.owner, run_id)
            if outcome.has_moved and not owner:
                await self._drive(run_id)
            if outcome.refusal:
                raise outcome.refusal
        except RealmError as error:
            typed = [text for name, text in form.items() if text and name != "choice"]
            return self._refused(request, error, typed)
        return RedirectResponse(self.link("runs", run_id), 303)

    async def _advance(self, request: Request) -> Response:
        run = await run_in_threadpool(self._store.view, request.path_params["run_id"])
        await self._drive(run.run_id)
        return RedirectResponse(self.link("runs", run.run_id), 303)

    async def _dismiss(self, request: Request) -> Response:
        reason = (await _form(request)).get("reason", "").strip() or DISMISSED
        run = await run_in_threadpool(self._store.dismiss, request.path_params["run_id"], reason)
        return RedirectResponse(self.link("runs", run.run_id), 303)

    async def _drive(self, run_id: str) -> None:
        """What cannot run here stays owed, and the run's page says so."""
        self._drives.add(drive := asyncio.create_task(self._runner.drive(run_id, keep_time=False)))
        drive.add_done_callback(self._drives.discard)
        await asyncio.wait([drive], timeout=_HEAD_START_SECONDS)


def _for_tab(page: Callable[[Request, Tab], Response]) -> Callable[[Request], Awaitable[Response]]:
    async def respond(request: Request) -> Response:
        form = await _form(request)
        parts, opened = (set(form.getlist(name)) for name in ("part", "open"))
        tab = Tab(form.get("version", ""), parts, opened, form.getlist("gate"), form.get("to", ""))
        return await run_in_threadpool(page, request, tab)

    return respond


async def _form(request: Request) -> MultiDict:
    return MultiDict(parse_qsl((await read_body(request, MIB)).decode(errors="replace")))


def _number(request: Request, name: str, least: int) -> int:
    text = request.query_params.get(name, "")
    return max(least, int(text)) if text.isdecimal() and len(text) < 15 else least
