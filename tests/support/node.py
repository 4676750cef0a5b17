"""Node programs that `make test` installs when npm is there."""

from pathlib import Path

from support.programs import require

BIN = Path(__file__).parents[1] / "node" / "node_modules" / ".bin"


def node_program(name):
    """The program's path. Without it the test is skipped, except in CI, where it fails."""
    require("node")
    return require(str(BIN / name))
