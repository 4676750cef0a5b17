"""The `realm` command. Each command imports what it needs when it runs, so that all start fast."""

from realm.cli.entry import main

__all__ = ["main"]
