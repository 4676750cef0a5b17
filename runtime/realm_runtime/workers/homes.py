"""What the steps of a drive work with: their workflow's folder, code and tool servers."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass

from realm_compiler.origin import Origin
from realm_compiler.plan import Command
from realm_grammar.values import compact
from realm_runtime.interpreter.scope import params_of
from realm_runtime.programs.commands import Invocation
from realm_runtime.projects import Project
from realm_runtime.tools import ToolServers
from realm_runtime.tools.servers import MockedTools
from realm_runtime.workers.job import Job

_MOST_IDLE = 16
"""Sets of servers. A used workflow has one for each set of params that its servers read."""


@dataclass(slots=True)
class _Open:
    servers: ToolServers
    users: list[asyncio.Task[object]]


class Homes:
    def __init__(
        self,
        origin: Origin,
        environ: Mapping[str, str],
        load_project: Callable[[str], Awaitable[Project]],
        on_stderr: Callable[[str, str], None],
        has_other_code: bool = False,
    ) -> None:
        self.has_other_code = has_other_code
        """Whether handlers here may differ from what the project's files say."""
        self.mocked_tools: MockedTools | None = None
        self._origin, self.environ, self._on_stderr = origin, environ, on_stderr
        self._load_project, self._loading = load_project, asyncio.Lock()
        self._projects: dict[str, Project] = {}
        self._open: dict[tuple[str, str], _Open] = {}

    async def project(self, path: str) -> Project:
        async with self._loading:
            if path not in self._projects:
                self._projects[path] = await self._load_project(path)
        return self._projects[path]

    def origin_of(self, job: Job) -> Origin:
        return self._origin.of_part(job.path)

    async def invocation(
        self, job: Job, command: Command, environ: Mapping[str, str] | None = None
    ) -> Invocation:
        home = self.origin_of(job).path
        return await job.ledger.read(
            lambda run: Invocation.of(command, run, job.work, home, environ or self.environ)
        )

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
                self.origin_of(job).path,
                self.environ,
                job.redactor,
                self._on_stderr,
                pinned_as=job.home.id,
                params=params,
                caller=self._origin.path,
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

    async def aclose(self) -> None:
        await self._close(list(self._open))

    async def _close(self, keys: list[tuple[str, str]]) -> None:
        async with AsyncExitStack() as stack:
            for key in keys:
                stack.push_async_exit(self._open.pop(key).servers)
