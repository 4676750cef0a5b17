from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from realm.cli.console.terminal import say
from realm.cli.logins import Where, logins_in

if TYPE_CHECKING:
    from mcp.client.oauth import UserAuth


def main(
    server: Annotated[
        str | None, typer.Argument(help="The server's id. Default: every one that is found.")
    ] = None,
    path: Where = Path(),
) -> None:
    for login in logins_in(path, server):
        say(login.use(partial(_log_out, login.server.id)))


async def _log_out(name: str, auth: "UserAuth") -> str:
    if await auth.get_tokens() is None:
        return f"There was no login to '{name}'."
    if await auth.delete_tokens():
        return f"Logged out of '{name}'."
    return (
        f"Deleted the tokens for '{name}'. The server did not revoke them: do that in its settings."
    )
