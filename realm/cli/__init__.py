"""The `realm` command."""

import gc
import os
import sys

# Imports and a compile make objects that live to the end, so collecting often would find nothing.
# These are the numbers of new objects between collections.
_USUAL, _WHEN_CHECKING, _WHEN_SERVING = 1_000_000, 10_000_000, 50_000


def main() -> None:
    command = sys.argv[1] if sys.argv[1:] else ""
    if command == "hook" and not {"-h", "--help"} & set(sys.argv):
        # It runs on each of an assistant's tool calls, so it cannot wait for the rest to load.
        from realm.hooks.entry import run_hook

        sys.exit(run_hook(sys.argv[2:]))
    is_server = command in ("listen", "mcp", "serve", "ui", "worker")
    gc.set_threshold(_WHEN_SERVING if is_server else _USUAL)
    if command == "mcp":
        gc.disable()  # The command turns it on once its imports are done.
    if {"validate", "compile"} & set(sys.argv[1:3]) and "--probe" not in sys.argv:
        gc.set_threshold(_WHEN_CHECKING)
        # Or pydantic reads every installed package's metadata, to find plugins.
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    from realm_runtime.system.stack import with_one_chunk

    with_one_chunk(_load_and_run)()


def _load_and_run() -> None:
    from realm.cli import entry

    entry.main()
