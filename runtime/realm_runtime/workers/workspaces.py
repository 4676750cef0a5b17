"""The steps of a drive work with their workflow's folder, code and tool servers."""

import asyncio
import os
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from realm_compiler.program.plan import Step
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import compact
from realm_grammar.vocabulary import SANDBOX_TOOLS
from realm_runtime.codes import Code
from realm_runtime.engine import Engine, with_retries
from realm_runtime.engine.pinning import check_code, check_settings
from realm_runtime.engine.protecting import record_protected
from realm_runtime.interpreter.events import Pinned, Warned, Work
from realm_runtime.interpreter.scope import params_of
from realm_runtime.interpreter.state import RunState
from realm_runtime.programs.arguments import Site, Values
from realm_runtime.programs.commands import Invocation, require_sandbox
from realm_runtime.projects import Extensions, Project
from realm_runtime.projects.protected import site_of
from realm_runtime.projects.values import Placeholders
from realm_runtime.sandbox.confinement import Confinement
from realm_runtime.system.threads import in_thread
from realm_runtime.tools import ToolServers
from realm_runtime.tools.sandbox_tools import SandboxTools
from realm_runtime.tools.servers import MockedTools
from realm_runtime.workers.job import Incurable, Job, Unable
from realm_runtime.workers.ledger import Ledger

_MOST_IDLE = 16
"""This counts sets of servers. A used workflow has one for each set of params that they read."""


@dataclass(slots=True)
class _Open:
    servers: ToolServers
    users: list[asyncio.Task[object]]


class Toolbox(NamedTuple):
    servers: ToolServers
    sandbox: SandboxTools | None
    before_check: Callable[[], Awaitable[None]]

    def for_tool(self, label: str) -> ToolServers | SandboxTools:
        return self.sandbox if self.sandbox and label in SANDBOX_TOOLS else self.servers


class Workspaces:
    def __init__(
        self,
        project: Project,
        on_stderr: Callable[[str, str], None],
        has_other_code: bool = False,
        *,
        is_tested: bool = False,
    ) -> None:
        """What `is_tested` gets placeholders for secrets, and nothing of the dotenv file."""
        self.project = project
        self.has_other_code = has_other_code
        """This says whether handlers here may differ from what the project's files say."""
        self.mocked_tools: MockedTools | None = None
        self._given = project.without_dotenv() if is_tested else project
        self._placeholders: Placeholders = "always" if is_tested else False
        self._on_stderr, self._loading = on_stderr, asyncio.Lock()
        self._has_settings = self._has_code = False
        self._loaded: dict[str, Extensions] = {}
        self._open: dict[tuple[str, str], _Open] = {}
        self._writing: Counter[tuple[str, str]] = Counter()
        self._writers: dict[str, dict[str, Work]] = {}

    async def pin_settings(self, ledger: Ledger) -> None:
        """Raise RealmError if the settings differ from those that are pinned."""
        if not self._has_settings:
            await self._check(check_settings, ledger)
            self._has_settings = True

    async def require_pinned(self, job: Job) -> None:
        """Check the pins before any work that acts or is paid for. This may raise RealmError."""
        async with self._loading:
            await self.pin_settings(job.ledger)
            if not self._has_code and any(step.runs_code for step in job.plan.step_list):
                await self._check(check_code, job.ledger)
            self._has_code = True

    async def extensions(self, job: Job) -> Extensions:
        """Load the code of the step's workflow once. Raise RealmError if that fails."""
        async with self._loading:
            if job.path not in self._loaded:
                # The code may have changed while a gate was open.
                await self._check(check_code, job.ledger)
                load = partial(job.ledger.engine.projects.load, job.plan, self._given, job.path)
                try:
                    self._loaded[job.path] = load(placeholders=self._placeholders)
                except RealmError as error:
                    raise Unable(*error.diagnostics) from error
        return self._loaded[job.path]

    async def _check(
        self, check: Callable[[Engine, str, Project], Sequence[Pinned | Warned]], ledger: Ledger
    ) -> None:
        once = partial(check, ledger.engine, ledger.run_id, self.project)
        while events := await in_thread(lambda: with_retries(once)):
            await ledger.do(*events)

    async def require_own_file(self, job: Job, path: str) -> None:
        """Raise Incurable if another element of this run has replaced the same file."""
        step = job.plan.as_planned(job.work.step)
        if step not in self._writers:
            written = await job.ledger.read(partial(_files_written, step))
            self._writers.setdefault(step, written)
        if (first := self._writers[step].setdefault(path, job.work)) != job.work:
            message = f"It would replace '{path[:300]}', which '{first}' has written."
            hint = "Give each element a path of its own, or set 'append: true'."
            raise Incurable(Diagnostic(Code.ARGUMENT_REFUSED, message, hint))

    def variables(self, *, is_mocked: bool = False) -> Mapping[str, str]:
        """What is never sent may be filled in from the dotenv file."""
        return (self.project if is_mocked else self._given).variables.values

    async def invocation(self, job: Job, step: Step, *, is_mocked: bool = False) -> Invocation:
        site = self._site(job, is_mocked=is_mocked)
        return await job.ledger.read(lambda run: Invocation.of(step, run, job.work, site))

    def _site(self, job: Job, *, is_mocked: bool = False) -> Site:
        site = site_of(self.project, job.plan, job.path)
        return replace(site, environ=self.variables(is_mocked=is_mocked))

    async def tools(self, job: Job) -> Toolbox:
        """Give what serves the tools of an agent step. Raises RealmError."""
        await self.record_protected(job)
        servers, before_check = await self.servers(job), partial(self._end_writers, job, 1)
        if not (sandbox := job.step.sandbox_of_tools):
            return Toolbox(servers, None, before_check)
        site = self._site(job)

        def confined(run: RunState) -> Confinement:
            values = Values.of(f"The sandbox of step '{job.work}'", run, job.work)
            return site.confined(sandbox, partial(values.setting, environ=site.environ))

        box = await job.ledger.read(confined)
        await require_sandbox(box)
        return Toolbox(servers, SandboxTools(box, job.redactor, self.mocked_tools), before_check)

    async def servers(self, job: Job) -> ToolServers:
        """They stay open at least while the calling task runs."""
        tags = "".join(tag for server in job.home.mcp_servers for tag in server.param_tags)
        params = await job.ledger.read(lambda run: params_of(run, job.work)) if tags else {}
        key = (
            job.path,
            compact({name: value for name, value in params.items() if name in tags} or params),
        )
        found = self._open.pop(key, None) or _Open(
            ToolServers(
                job.home.servers,
                self._site(job),
                job.redactor,
                self._on_stderr,
                pinned_as=job.home.id,
                params=params,
                caller=self.project.origin.path,
                mocked=self.mocked_tools,
            ),
            [],
        )
        self._open[key] = found
        found.users = [
            task for task in (*found.users, asyncio.current_task()) if task and not task.done()
        ]
        idle = [key for key, each in self._open.items() if all(t.done() for t in each.users)]
        await self._close(idle[:-_MOST_IDLE])
        return found.servers

    @asynccontextmanager
    async def working_on(self, job: Job) -> AsyncIterator[None]:
        """A confined server that can write ends with its step, so no later one meets it at work."""
        self._writing.update(writers := _servers_that_write(job))
        try:
            yield
        finally:
            self._writing.subtract(writers)
            await self._end_writers(job, 0)

    async def _end_writers(self, job: Job, own: int) -> None:
        """End those that no other step is using."""
        for path, id in (each for each in _servers_that_write(job) if self._writing[each] == own):
            for found in [it for key, it in self._open.items() if key[0] == path]:
                job.last_notes.extend(job.blocked(await found.servers.end(id)))

    async def record_protected(self, job: Job) -> None:
        if job.plan.protecting:
            record = partial(record_protected, job.ledger.engine, job.ledger.run_id, job.work)
            await in_thread(lambda: with_retries(record))

    async def aclose(self) -> None:
        await self._close(list(self._open))

    async def _close(self, keys: list[tuple[str, str]]) -> None:
        async with AsyncExitStack() as stack:
            for key in keys:
                stack.push_async_exit(self._open.pop(key).servers)


def _servers_that_write(job: Job) -> list[tuple[str, str]]:
    boxes = ((id, job.home.servers[id].sandbox) for id in job.step.server_ids)
    return [(job.path, id) for id, sandbox in boxes if sandbox and sandbox.write]


def _files_written(step: str, run: RunState) -> dict[str, Work]:
    return {
        os.path.normpath(end.output["path"]): work
        for work, end in run.settled.items()
        if run.plan.as_planned(work.step) == step and "path" in (end.output or ())
    }
