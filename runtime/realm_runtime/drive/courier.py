"""Sends stored notices through Apprise. One that is not sent stays stored, and fails no run."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from realm_compiler.files.origin import Origin
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.expressions import MISSING, lookup
from realm_runtime.codes import Code, Is, classes_of
from realm_runtime.drive.messages import Item, about, flat, gathered
from realm_runtime.engine import Engine
from realm_runtime.engine.notifying import EITHER, scope_of
from realm_runtime.engine.receiving import report_untaken
from realm_runtime.interpreter.events import RunResumed, StepCompleted
from realm_runtime.projects import Project
from realm_runtime.projects.references import references
from realm_runtime.projects.unset import require_set
from realm_runtime.store.notices import Notice
from realm_runtime.system import clock
from realm_runtime.system.bugs import internal_error
from realm_runtime.system.threads import in_thread
from realm_runtime.views import RunView

if TYPE_CHECKING:
    from apprise import NotifyBase

_LOOK_SECONDS = 0.5
_QUIET_MS = 2_000
_MOST_GATHERING_MS = 30_000
_SENDING_SECONDS = 20
_LONGEST_BACKOFF_SECONDS = 300
_LAST_TRIES = (0, 1, 2)
"""A command that is about to end waits this many seconds before each try of a new notice."""
_GIVEN_UP_MS = 7 * clock.DAY_MS
_MOST_CHARS = 4_000
_PLAIN = ("NotifyJSON", "NotifyXML", "NotifyForm", "NotifyEmail")

log = logging.getLogger("realm")


def services_of(project: Project) -> dict[str, "NotifyBase"]:
    """Give each entry of `notify` under its id. Raises RealmError, which quotes no URL."""
    if lookup(project.manifest.document.value, ["notify"]) is MISSING:
        return {}
    import apprise

    # Apprise logs URLs, and what services reply.
    logging.getLogger("apprise").disabled = True
    if faults := [fault for fault in project.faults if fault.severity == "error"]:
        raise RealmError(*map(project.shown, faults))
    require_set(project, "notify")
    services = {}
    for number, entry in enumerate(project.manifest.notify):
        if (service := apprise.Apprise.instantiate(project.filled(entry.url).strip())) is None:
            names = [each.name for each in references(entry.url)]
            message = (
                f"{project.manifest.path}: Apprise does not know the URL of entry {number + 1} "
                f"of 'notify'{''.join(f', from {name}' for name in names)}."
            )
            hint = "Write it as slack://A/B/C or mailto://…, or as jsons://HOST/PATH for a webhook."
            raise RealmError(Diagnostic(Code.NOTIFY_UNUSABLE, message, hint))
        services[entry.id] = service
    return services


class Courier:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._notices = engine, engine.notifying.notices
        self._origins: dict[str, Origin] = {}
        self._is_serving, self._last_fault = False, ""
        self._lock = threading.Lock()

    def watch(self, origin: Origin) -> str:
        """Take on the notices of this project and environment."""
        self._origins[scope := scope_of(origin)] = replace(origin, is_bound=True)
        return scope

    async def serve(self) -> None:
        """Send for a listener or a worker, until cancelled. Its drives then leave that to it."""
        self._is_serving = True
        await self._keep_sending(self._origins)

    @asynccontextmanager
    async def attending(
        self, run_id: str, origin: Origin, reasons: list[Diagnostic]
    ) -> AsyncIterator[None]:
        """Send during a drive, and tell of the `reasons` that it stops for."""
        scope = self.watch(origin)
        sending = None if self._is_serving else asyncio.create_task(self._keep_sending([scope]))
        try:
            yield
        except RealmError as error:
            await in_thread(partial(self._after_drive, run_id, scope, error.diagnostics))
            raise
        else:
            await in_thread(partial(self._after_drive, run_id, scope, reasons))
        finally:
            if sending:
                sending.cancel()

    def flush(self, origin: Origin) -> None:
        """Send what is due without gathering, as this process may not be there later."""
        scope = self.watch(origin)
        for seconds in () if self._is_serving else _LAST_TRIES:
            time.sleep(seconds)
            if self._guarded(scope, is_last=True):
                return

    def _after_drive(self, run_id: str, scope: str, reasons: Sequence[Diagnostic]) -> None:
        with suppress(RealmError):  # The next drive stops for the same reason, and tells of it.
            self._note_stop(self._engine.view(run_id, (), reasons), scope)
        self.flush(self._origins[scope])

    def _note_stop(self, view: RunView, scope: str) -> None:
        """A run that stops again for the same cause, with nothing done since, is told of once."""
        stops = [stop for stop in (*view.stops, *view.holds) if _needs_telling(stop)]
        if not stops:
            return
        with self._engine.read(view.run_id) as run:
            seq, kinds = run.last.seq, EITHER if run.ending else ["stopped"]
            done = (e.seq for e in reversed(run.entries) if isinstance(e.event, StepCompleted))
            name = [run.run_id, next(done, 0), stops[0].code]
        text = view.redactor.diagnostic(stops[0]).message
        text = f"Step '{stops[0].step}': {text}" if (stops[0].step or "") not in text else text
        with self._engine.writing("notices"):
            fields = {"run_id": view.run_id, "seq": seq, "text": text}
            self._engine.notifying.add(scope, kinds, name, fields)

    async def _keep_sending(self, scopes: Iterable[str]) -> None:
        while True:
            for scope in list(scopes):
                await asyncio.to_thread(self._guarded, scope, is_last=False)
            await asyncio.sleep(_LOOK_SECONDS)

    def _guarded(self, scope: str, *, is_last: bool) -> bool:
        """Returns False if another try may do better."""
        try:
            with self._lock:
                return all([*self._send_due(scope, is_last)])
        except Exception as error:
            fault = error.diagnostic if isinstance(error, RealmError) else internal_error(error)
            if fault.message != self._last_fault:
                log.warning("Messages have to wait. %s %s", fault.message, fault.hint)
            self._last_fault = fault.message
            return True

    def _send_due(self, scope: str, is_last: bool) -> Iterator[bool]:
        engine, origin = self._engine, self._origins[scope]
        for text in report_untaken(engine, origin, scope):
            log.warning("%s", flat(text))
        if not (due := self._notices.due(scope)):
            return
        services = services_of(project := engine.projects.of(origin))
        if unaddressed := [each for each in due if each.target not in services]:
            self._address(unaddressed, project)
            due = self._notices.due(scope)
        for target, service in services.items():
            own, now = [each for each in due if each.target == target], clock.now()
            is_gathering = own and now - own[-1].due_at < _QUIET_MS and not own[-1].tries
            if own and (is_last or not is_gathering or now - own[0].due_at >= _MOST_GATHERING_MS):
                is_sent = self._send(service, self._notices.claim(own, 2 * _SENDING_SECONDS))
                yield is_sent or all(each.tries >= len(_LAST_TRIES) for each in own)

    def _address(self, notices: Sequence[Notice], project: Project) -> None:
        """Give new notices their targets, and likewise those whose entry has left realm.yaml."""
        targets = project.manifest.notify
        if not targets:  # The file may be missing or half-edited for a moment.
            notices = [it for it in notices if clock.now() - it.fields["since"] > _GIVEN_UP_MS]
        addressed = [
            each._replace(target=target.id, tries=0)
            for each in notices
            for target in targets
            if not set(target.on).isdisjoint(each.fields["kinds"])
        ]
        if notices:
            self._notices.close(notices, addressed)

    def _send(self, service: "NotifyBase", notices: Sequence[Notice]) -> bool:
        import apprise

        views: dict[str, RunView | None] = {}
        told = [(each, item) for each in notices if (item := self._item(each, views))]
        if told:
            is_chat = type(service).__name__ not in _PLAIN
            room = min(_MOST_CHARS, service.body_maxlen - 60)
            message = gathered([item for _, item in told], room, is_chat=is_chat)
            result = apprise.Apprise(service).notify(
                message.text, message.title, body_format="text", timeout=_SENDING_SECONDS
            )
            if not result:
                self._put_off(notices, str(service.service_name))
                return False
        self._notices.close(notices, filter(None, (_reminder(each, views) for each, _ in told)))
        return True

    def _put_off(self, notices: Sequence[Notice], service: str) -> None:
        old = [each for each in notices if clock.now() - each.fields["since"] > _GIVEN_UP_MS]
        seconds = min(2 ** min(each.tries - 1 for each in notices), _LONGEST_BACKOFF_SECONDS)
        self._notices.close(old)
        self._notices.put_off(notices, seconds)
        fate = "is dropped after 7 days" if old == notices else "is kept, and will be tried again"
        log.warning("A message could not be sent by %s. It %s", service, fate)

    def _item(self, notice: Notice, views: dict[str, RunView | None]) -> Item | None:
        fields = notice.fields
        if "title" in fields:
            return Item(fields["title"], flat(fields["text"]))
        if (run_id := fields["run_id"]) not in views:
            try:
                views[run_id] = self._engine.view(run_id)
            except RealmError as error:
                if not classes_of(error.code) & (Is.NOT_FOUND | Is.DAMAGED):
                    raise
                views[run_id] = None
        if not (view := views[run_id]):
            return None
        with self._engine.read(run_id) as run:
            since = {type(entry.event) for entry in run.entries[fields["seq"] + 1 :]}
        has_gone_on = RunResumed in since or ("text" in fields and StepCompleted in since)
        return None if has_gone_on and "gate_id" not in fields else about(view, fields)


def _reminder(sent: Notice, views: dict[str, RunView | None]) -> Notice | None:
    """Give the notice that follows one about a gate."""
    view = views.get(sent.fields.get("run_id", ""))
    gate = view and view.gate(sent.fields.get("gate_id", ""))
    if not (gate and (seconds := gate.settings.reminder_seconds)):
        return None
    number = (clock.now() - gate.opened_at) // (1000 * seconds) + 1
    at, name = gate.opened_at + number * 1000 * seconds, f"{gate.gate_id} {number}"
    fields = sent.fields | {"reminder": number, "since": at}
    is_wanted = number <= gate.settings.reminder_max
    return sent._replace(notice_id=name, due_at=at, tries=0, fields=fields) if is_wanted else None


def _needs_telling(stop: Diagnostic) -> bool:
    """Another driver, or the next drive, gets past the others by itself."""
    passing = classes_of(stop.code) & (Is.CONTESTED | Is.RETRYABLE | Is.OVERTAKEN)
    return not (passing or stop.code == Code.DRIVE_INTERRUPTED)
