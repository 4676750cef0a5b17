"""The `realm` command."""

from realm.cli.entry import main

__all__ = ["main"]
