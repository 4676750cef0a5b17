"""Answers each call in time, redacted, and short enough for any client."""

import asyncio
import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, Literal, TypeVar

import anyio
import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError

from realm import Realm
from realm.mcp import envelope, gates, toolbox
from realm.mcp.client_names import client_name
from realm.mcp.forms import Forms, data_in, has_forms
from realm.mcp.moving import MAX_WAIT_SECONDS
from realm.mcp.protocol import server_for
from realm.mcp.redacting import redacted
from realm.mcp.slow_calls import Call, SlowCalls, as_of_now, has_ended, in_progress
from realm.mcp.tool import Caller, Misuse
from realm_compiler.files.project import MANIFEST, is_file
from realm_grammar.diagnostics import RealmError
from realm_grammar.values import JsonObject, compact, well_formed
from realm_runtime.drive.step_tools import StepTools
from realm_runtime.engine.reach import Reach
from realm_runtime.views import Actor

GateAnswers = Literal["withheld", "asked", "offered"]
Result = TypeVar("Result")
Context = ServerRequestContext[Any]

CALL_SECONDS: float = MAX_WAIT_SECONDS + 2
"""Some clients give up after a minute, whatever progress they are sent."""
_PROGRESS_SECONDS = 1
_TO_WIND_UP_SECONDS = 1


@contextmanager
def open_caller(store: Realm, with_step_tools: bool, all_runs: bool = False) -> Iterator[Caller]:
    projects = store.runtime.projects
    home = projects.here()
    is_stated = bool(projects.given or (home.project and is_file(Path(home.project, MANIFEST))))
    store.runtime.reach = Reach(home, is_stated, all_runs)
    with StepTools(store.runtime) if with_step_tools else nullcontext() as tools:
        yield Caller(store.runtime, store.actor, step_tools=tools)


def build_server(
    caller: Caller, gate_answers: GateAnswers = "asked", form_wait_seconds: float | None = None
) -> Server[Any]:
    service = Service(caller, gate_answers, form_wait_seconds)

    async def at_hand() -> Service:
        return service

    return server_for(at_hand)


class Service:
    def __init__(
        self, caller: Caller, gate_answers: GateAnswers, form_wait_seconds: float | None
    ) -> None:
        """Forms are sent only if there is a time to wait for them."""
        self.caller, self._gate_answers = caller, gate_answers
        self._forms = Forms(form_wait_seconds or 0)
        self._sends_forms = gate_answers == "asked" and bool(form_wait_seconds)
        self._slow, self._open_forms = SlowCalls(), set[asyncio.Task[Any]]()

    async def list_tools(self, context: Context) -> types.ListToolsResult:
        tools = await _in_thread(toolbox.described_tools, self._caller_in(context))
        return types.ListToolsResult(tools=tools)

    async def call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        caller, until = self._caller_in(context), time.monotonic() + CALL_SECONDS
        toolbox.require_known(caller, params.name)
        ticking = asyncio.create_task(_report_progress(context))
        try:
            returned, rounds = self._forms.returned(params)
            reply = await self._in_time(caller, params, returned, until)
            asking_tool = "" if returned else params.name
            while caller.answers_by == "form" and self._forms.is_due(asking_tool, reply, rounds):
                outcome = await self._with_form(context, caller, reply, until, rounds)
                if isinstance(outcome, types.InputRequiredResult):
                    return outcome
                reply, asking_tool = outcome, ""
            return await _in_thread(_result, caller, params.name, reply)
        finally:
            caller.is_gone.set()
            ticking.cancel()

    def _caller_in(self, context: Context) -> Caller:
        actor: Actor = self.caller.actor.copy()
        if name := client_name(context):
            actor["client"] = name
        caller = replace(self.caller, actor=actor, is_gone=threading.Event(), runs_moved=[])
        caller = replace(caller, long_tasks=caller.long_tasks.of_client(name))
        if self._gate_answers == "offered":
            return replace(caller, answers_by="tool")
        is_asked = self._sends_forms and has_forms(context)
        return replace(caller, answers_by="form") if is_asked else caller

    async def _in_time(
        self,
        caller: Caller,
        params: types.CallToolRequestParams,
        returned: tuple[JsonObject, types.ElicitResult | None] | None,
        until: float,
    ) -> JsonObject:
        """Return the call's reply, or one that says how to get it later."""
        name, given = params.name, params.arguments or {}
        run_id, step = (
            it if isinstance(it := given.get(k), str) else "" for k in ("run_id", "command")
        )
        is_wait = name == "wait_for_run" and not returned
        if earlier := self._slow.awaited(caller, run_id) if is_wait else None:
            call, asked = earlier, given.get("timeout_seconds")
            if isinstance(asked, int | float) and asked < MAX_WAIT_SECONDS:
                until = time.monotonic() + asked
            if await _in_thread(has_ended, caller, run_id):
                until = min(until, time.monotonic() + _TO_WIND_UP_SECONDS)
        else:
            caller.runs_moved.extend(filter(None, [run_id]))
            work = (
                _in_thread(_after_form, caller, *returned)
                if returned
                else _in_thread(toolbox.reply_to, caller, name, given)
            )
            call = Call(name, caller, asyncio.create_task(work))
            if not toolbox.TOOLS[name].read_only:
                self._slow.add(call)
        began = time.monotonic()
        await asyncio.wait([call.reply], timeout=max(0, until - began))
        if not call.reply.done():
            return await _in_thread(in_progress, caller, call, step or name)
        reply = call.reply.result()
        if call.was_sent:
            reply = reply | {"was_sent_before": True}
        self._slow.delivered(call, is_sure=bool(earlier) or time.monotonic() - began < 1)
        return await _in_thread(as_of_now, caller, reply) if earlier else reply

    async def _with_form(
        self, context: Context, caller: Caller, held: JsonObject, until: float, rounds: int
    ) -> JsonObject | types.InputRequiredResult:
        """A form stays open after its call has replied, and its answer still counts."""

        async def ask() -> JsonObject | types.InputRequiredResult:
            answer = await self._forms.ask(context, shown, rounds)
            if isinstance(answer, types.InputRequiredResult):
                return answer
            return await _in_thread(_after_form, caller, held, answer)

        shown = await _in_thread(redacted, caller, held)
        self._forms.note_sent(held)
        self._open_forms.add(asking := asyncio.create_task(ask()))
        asking.add_done_callback(self._open_forms.discard)
        # A newer client is only told to ask, which takes no time.
        await asyncio.wait([asking], timeout=max(0.1, until - time.monotonic()))
        hint = f"{held['context_hint']} The user has a form for it. Call wait_for_run."
        return asking.result() if asking.done() else held | {"context_hint": hint}


async def _report_progress(context: Context) -> None:
    """Clients give up on a call that stays silent, and a check can take minutes."""
    for seconds in count(_PROGRESS_SECONDS, _PROGRESS_SECONDS):
        await anyio.sleep(_PROGRESS_SECONDS)
        with suppress(MCPError, anyio.BrokenResourceError, anyio.ClosedResourceError):
            await context.session.report_progress(seconds, message=f"Working for {seconds} s")


async def _in_thread(function: Callable[..., Result], caller: Caller, *arguments: object) -> Result:
    """Each call has a limiter of its own, so that no number of slow calls holds up another."""

    def call() -> Result:
        caller.in_flight.add(call)
        try:
            return function(caller, *arguments)
        finally:
            caller.in_flight.remove(call)

    return await anyio.to_thread.run_sync(
        call, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1)
    )


def _after_form(caller: Caller, held: JsonObject, answer: types.ElicitResult | None) -> JsonObject:
    given = (answer.content if answer and answer.action == "accept" else None) or {}
    choice, note = given.get("choice"), given.get("note")
    if not isinstance(choice, str):
        return held | {"context_hint": f"{held['context_hint']} The user did not fill in the form."}
    actor: Actor = {**caller.actor, "channel": "mcp-form"}
    gate_id, note = held["gate"]["gate_id"], note if isinstance(note, str) else None
    try:
        data = data_in(given, held["gate"], choice)
        reply = gates.record_answer(caller, held["run_id"], gate_id, choice, note, data, actor)
    except RealmError as error:
        return envelope.refusal(held, error.diagnostics)
    return reply | {key: held[key] for key in ("command", "data", "deduped") if key in held}


def _result(caller: Caller, name: str, reply: JsonObject) -> types.CallToolResult:
    """Clients show a model either the text or the structure, so each holds the whole reply."""
    if name != "read_page" or reply["status"] != "ok":  # A page was redacted before it was cut.
        reply = redacted(caller, reply)
    reply = caller.pages.fitted(reply)
    text, is_error = well_formed(compact(reply)), isinstance(reply, Misuse)
    structured = json.loads(text)
    if name == "get_workflow_protocol" and reply.get("status") == "error" and not is_error:
        text, is_error = f"Error: {structured['context_hint']}", True
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=text)],
        structured_content=structured,
        is_error=is_error,
    )
