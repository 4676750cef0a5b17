import gc
import logging
import os
import sys
from typing import Annotated

import typer

from realm.lsp.server import Server

_OBJECTS_BETWEEN_COLLECTIONS = 2_000_000


def main(
    stdio: Annotated[
        bool, typer.Option("--stdio", help="For clients that add it. It is always so.")
    ] = True,
) -> int:
    # It would log each refused rename as a crash. The client is told of every error.
    logging.getLogger("pygls.protocol.json_rpc").setLevel(logging.CRITICAL)
    server = Server()
    # The server collects garbage itself, when the typing pauses.
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # pygls closes the stream that it is given.
    server.start_io(stdout=os.fdopen(os.dup(sys.stdout.fileno()), "wb"))
    return 0 if server.was_shut_down else 1
