import os
from pathlib import Path
from typing import Annotated

import typer

from realm.cli.console.terminal import say
from realm_runtime.system import settings
from realm_runtime.verify import signing


def main(
    path: Annotated[
        Path | None, typer.Argument(help="The key. Default: keys/signing.key in Realm's home.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The same as PATH.")] = None,
) -> None:
    private = path or out or settings.home(os.environ) / "keys" / "signing.key"
    public = signing.create_key(private)
    say(f"Private key: {private}\nPublic key: {public}")
