"""Finds the tool servers that a person logs in to, and talks to them for `login` and `logout`."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from realm.cli.console.signals import run_or_abort
from realm.cli.console.terminal import tell
from realm.cli.options import Misuse, projects
from realm.cli.workflow_files import load_workflow
from realm_compiler.discovery import find_workflows
from realm_compiler.files.lock import Pins
from realm_compiler.files.origin import Origin
from realm_compiler.files.project import is_folder
from realm_compiler.pipeline import compile_path
from realm_compiler.program.settings import ToolServer
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.projects import Project
from realm_runtime.system import settings
from realm_runtime.tools.environment import filled_in

if TYPE_CHECKING:
    from mcp.client.oauth import UserAuth

Where = Annotated[Path, typer.Argument(help="The workflow that names it, or a folder to search.")]


@dataclass(frozen=True)
class Login:
    server: ToolServer
    """Its variables are filled in."""
    project: Project

    def use(self, act: Callable[["UserAuth"], Awaitable[str]]) -> str:
        """Return what `act` has to say. Raises RealmError."""
        from mcp.client.oauth import OAuthError

        from realm_runtime.tools.oauth import auth_for, failure_of

        secrets, home = list[str](), settings.home(self.project.variables.environ)

        async def with_auth() -> str:
            return await act(await auth_for(self.server, home, secrets.append))

        try:
            return run_or_abort(with_auth())
        except OAuthError as error:
            failure = failure_of(error, self.server)
            message = f"MCP server '{self.server.id}' {failure.text}."
            fault = Diagnostic(Code.MCP_LOGIN_FAILED, message, failure.hint or "")
            hiding = self.project.redactor.also({f"token {n}": it for n, it in enumerate(secrets)})
            raise RealmError(hiding.diagnostic(fault)) from None


def logins_in(path: Path, server_id: str | None) -> list[Login]:
    """Return one for each address. Raises Misuse if there is none."""
    pending = Pins(is_pending=True)  # Pinning a server's tools takes a login first.
    files = find_workflows(path, tell) if is_folder(path) else [path]
    if len(files) == 1:
        load_workflow(files[0], pins=pending)
    found: dict[str, Login] = {}
    for file in files:
        plan, project = compile_path(file, pending).plan, projects().of(Origin.of_file(file))
        for part in plan.parts.values() if plan else ():
            for server in part.mcp_servers:
                if server.auth and server.auth.needs_login and server_id in (None, server.id):
                    filled = filled_in(server, project.variables.values, {})
                    found[filled.url] = Login(filled, project)
    if not found:
        named = f"a server '{server_id}'" if server_id else "a server"
        raise Misuse(
            f"No workflow in '{path}' has {named} with 'auth: oauth'. "
            "Give the path of one that has. A server with client credentials needs no login."
        )
    return list(found.values())
