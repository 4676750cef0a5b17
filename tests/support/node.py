"""Node programs that `make test` installs when npm is there."""

import subprocess
from pathlib import Path

from support.programs import require

BIN = Path(__file__).parents[1] / "node" / "node_modules" / ".bin"


def node_program(name, needs_node=20):
    """The program's path. Without it the test is skipped, except in CI, where it fails."""
    version = subprocess.check_output([require("node"), "--version"], text=True)
    if int(version.lstrip("v").partition(".")[0]) < needs_node:
        require(f"Node {needs_node}")
    return require(str(BIN / name))
