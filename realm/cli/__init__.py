"""The `realm` command."""

import gc
import os
import sys

_OBJECTS_BETWEEN_COLLECTIONS = 3_000_000


def main() -> None:
    if sys.argv[1:2] == ["hook"] and not {"-h", "--help"} & set(sys.argv):
        # It runs on each of an assistant's tool calls, so it cannot wait for the rest to load.
        from realm.hooks.entry import run_hook

        sys.exit(run_hook(sys.argv[2:]))
    if sys.argv[1:2] == ["mcp"]:
        gc.disable()  # Imports make no garbage. The command turns it on once they are done.
    if {"validate", "compile"} & set(sys.argv[1:3]) and "--probe" not in sys.argv:
        # Imports and a compile make objects that all live to the end, so there is no garbage.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        # Or pydantic reads every installed package's metadata, to find plugins.
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    from realm.cli import entry

    entry.main()
