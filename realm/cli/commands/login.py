import secrets
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from realm.cli.console.terminal import say, tell
from realm.cli.logins import Where, logins_in
from realm.cli.options import Misuse
from realm_runtime.system.threads import in_thread

if TYPE_CHECKING:
    from mcp.client.oauth import Challenge, UserAuth

_UNHEARD_REDIRECT = "http://127.0.0.1:49152/{issuer_hash}/callback"


def main(
    server: Annotated[str, typer.Argument(help="The server's id in mcp_servers.")],
    path: Where = Path(),
    scope: Annotated[
        list[str] | None, typer.Option(help="Also ask for this scope. Repeatable.")
    ] = None,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Print an address, for a browser elsewhere.")
    ] = False,
) -> None:
    login, *others = logins_in(path, server)
    if others:
        raise Misuse(
            f"Workflows in '{path}' give '{server}' different addresses. Name one of them."
        )

    async def log_in(auth: "UserAuth") -> str:
        from mcp.client.oauth import Challenge, authorize_in_browser

        challenge = None
        if scope:
            wanted = " ".join([*(await auth.discover()).scopes, *scope])
            asked = {"error": "insufficient_scope", "scope": wanted}
            challenge = Challenge(server_url=auth.server_url, params=asked)
        await (_authorize_elsewhere if no_browser else authorize_in_browser)(auth, challenge)
        return f"Logged in to '{server}'."

    say(login.use(log_in))


async def _authorize_elsewhere(auth: "UserAuth", challenge: "Challenge | None") -> None:
    session, redirect = secrets.token_hex(16), (await auth.get_settings()).redirect_uri
    request = await auth.start_authorization(
        challenge, session_id=session, redirect_uri=redirect or _UNHEARD_REDIRECT
    )
    tell(f"Open this address, and log in:\n  {request.url}")
    tell("The browser then fails to load a page. Paste that page's address here:")
    pasted = await in_thread(sys.stdin.readline)
    await auth.finish_authorization(pasted.strip(), session_id=session)
