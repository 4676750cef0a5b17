"""The pages' routes, and who may see them."""

import secrets
from contextlib import suppress
from urllib.parse import parse_qsl, quote, unquote, urlencode

from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route
from starlette.types import Message, Receive, Scope, Send

from realm import Plan, Realm, RealmError, RunSummary
from realm.pages.rendering import content_security_policy, render
from realm.pages.run_page import run_page
from realm.text.forms import data_from, fields_of
from realm.text.plans import step_facts
from realm.web.guards import Hosts, Refusal, read_body, same_secret
from realm_grammar.limits import MIB
from realm_grammar.values import JsonObject
from realm_runtime.codes import Is, classes_of

PHASES = ("gate_waiting", "running", "completed", "failed", "aborted", "abandoned")
_PAGE_SIZE = 50
_STATUSES = {Is.RETRYABLE: 503, Is.NOT_FOUND: 404, Is.CONFLICT: 409, Is.DAMAGED: 422}
_HEADINGS = {404: "Not found", 422: "The record does not verify"}


class Pages:
    """The token travels in each link. A cookie would also be sent to other local servers."""

    def __init__(self, store: Realm) -> None:
        self._store = store
        self._token = secrets.token_urlsafe(24)
        self._hosts = Hosts("127.0.0.1")
        self._headers = {
            "content-security-policy": f"{content_security_policy()}; frame-ancestors 'none'",
            "x-content-type-options": "nosniff",
            "referrer-policy": "same-origin",
            "cache-control": "no-store",
        }
        self._routes = Starlette(
            routes=[
                Route("/", self._runs),
                Route("/runs/{run_id}", self._run),
                Route("/runs/{run_id}/plan", self._plan_of_run),
                Route("/runs/{run_id}/gates/{gate_id}", self._answer, methods=["POST"]),
                Route("/workflows", self._workflows),
                Route("/workflows/{workflow_id}", self._workflow),
            ],
            exception_handlers={
                RealmError: self._refused,
                HTTPException: self._refused,
                Refusal: self._refused,
            },
        )

    def link(self, *segments: str, **query: object) -> str:
        given = {name: value for name, value in query.items() if value}
        path = "/".join(quote(segment, safe="") for segment in segments)
        return f"/{path}?{urlencode({'token': self._token, **given})}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        self._hosts.check(request)
        if not same_secret(request.query_params.get("token", ""), self._token):
            raise Refusal(401, "Open the link that `realm ui` printed.")
        own = f"http://{request.headers['host']}"
        is_foreign = request.headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        if request.method == "POST" and (is_foreign or request.headers.get("origin", own) != own):
            raise Refusal(403, "A form can be sent only from Realm's own page.")

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] += ((k.encode(), v.encode()) for k, v in self._headers.items())
            await send(message)

        await self._routes(scope, receive, send_with_headers)

    def _page(self, name: str, status: int = 200, **values: object) -> Response:
        return HTMLResponse(render(name, link=self.link, **values), status)

    def _refused(self, _request: Request, error: Exception) -> Response:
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
        heading = _HEADINGS.get(status, "Not done")
        return self._page("refusal.html", status, heading=heading, message=message, hint=hint)

    def _runs(self, request: Request) -> Response:
        workflow, phase, page = (
            request.query_params.get(key, "") for key in ("workflow", "phase", "page")
        )
        number = max(1, int(page)) if page.isdecimal() and len(page) < 9 else 1
        runs = self._waiting_first(workflow or None, phase, (number - 1) * _PAGE_SIZE)
        return self._page(
            "runs.html",
            runs=runs[:_PAGE_SIZE],
            has_more=len(runs) > _PAGE_SIZE,
            page=number,
            workflow=workflow,
            phase=phase,
            phases=PHASES,
            token=self._token,
        )

    def _waiting_first(self, workflow: str | None, phase: str, offset: int) -> list[RunSummary]:
        """One more than a page."""
        runs = self._store.runs
        if phase:
            return runs(workflow_id=workflow, phase=phase, limit=_PAGE_SIZE + 1, offset=offset)
        waiting = runs(workflow_id=workflow, phase=PHASES[0], limit=offset + _PAGE_SIZE + 1)
        skipped = max(0, offset - len(waiting))
        others = runs(workflow_id=workflow, phase=PHASES[1:], limit=_PAGE_SIZE + 1, offset=skipped)
        return [*waiting[offset:], *others][: _PAGE_SIZE + 1]

    def _run(self, request: Request) -> Response:
        run_id = request.path_params["run_id"]
        if request.headers.get("x-realm-version") == str(self._store.version_of(run_id)):
            return Response(status_code=204)
        return HTMLResponse(run_page(self._store, run_id, self.link))

    def _plan_of_run(self, request: Request) -> Response:
        return self._plan(self._store.plan_of(request.path_params["run_id"]))

    def _workflow(self, request: Request) -> Response:
        return self._plan(self._store.workflow(request.path_params["workflow_id"]).plan)

    def _plan(self, plan: Plan) -> Response:
        steps = [
            (step, step_facts(plan, step)) for step in plan.step_list if not step.is_scaffolding
        ]
        return self._page("workflow.html", plan=plan, steps=steps)

    def _workflows(self, _request: Request) -> Response:
        workflows, unreadable = self._store.workflows()
        return self._page(
            "workflows.html", plans=[w.plan for w in workflows], unreadable=unreadable
        )

    async def _answer(self, request: Request) -> Response:
        form = dict(parse_qsl((await read_body(request, MIB)).decode(errors="replace")))
        run_id, gate_id = request.path_params["run_id"], request.path_params["gate_id"]
        note, by = form.get("note", "").replace("\r\n", "\n"), form.get("by", "").strip()
        choice = unquote(form.get("choice", ""))
        await run_in_threadpool(
            self._store.respond,
            run_id,
            gate_id,
            choice,
            note=note,
            data=await run_in_threadpool(self._data, run_id, gate_id, choice, form),
            by=by or None,
            advance=False,
        )
        return RedirectResponse(
            self.link("runs", run_id), 303, background=BackgroundTask(self._advance, run_id)
        )

    def _data(
        self, run_id: str, gate_id: str, choice: str, form: dict[str, str]
    ) -> JsonObject | None:
        gate = self._store.view(run_id).gate(gate_id)
        forms = gate.settings.data_schemas if gate else {}
        if choice not in forms:
            return None
        fields, number = fields_of(forms[choice]), list(forms).index(choice)
        typed = (
            form.get(f"data-{number}-{n}", "").replace("\r\n", "\n") for n in range(len(fields))
        )
        return data_from(forms[choice], dict(zip((f.name for f in fields), typed, strict=True)))

    def _advance(self, run_id: str) -> None:
        # What cannot run here stays owed, and the run's page says so.
        with suppress(RealmError):
            self._store.drive(run_id)
