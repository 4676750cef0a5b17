"""Runs the script that the first argument names, as `python` does."""

import runpy
import sys
from pathlib import Path


def main():
    del sys.argv[0]
    script = Path(sys.argv[0]).resolve()
    sys.path.insert(0, str(script.parent))
    runpy.run_path(str(script), run_name="__main__")
