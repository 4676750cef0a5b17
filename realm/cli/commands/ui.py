import asyncio
import threading
import webbrowser
from typing import Annotated

import typer

from realm.cli import options as opt
from realm.cli import server_flags
from realm.cli.console.terminal import say
from realm.ui.app import Pages
from realm.web.serving import Listener


def main(
    port: server_flags.Port = 0,
    no_open: Annotated[bool, typer.Option("--no-open", help="Do not open a browser.")] = False,
    project: opt.Project = None,
    extensions_module: opt.ExtensionsModule = None,
) -> None:
    with opt.open_store("web", project, extensions_module) as store:
        pages, listener = Pages(store), Listener("127.0.0.1", port)
        link = listener.url + pages.link()
        say(f"Realm is at {link}")
        if not no_open:
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
        asyncio.run(listener.serve(pages))
