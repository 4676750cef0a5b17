"""Every command reads ./.env first."""

import io
import os
from pathlib import Path


def load_dotenv() -> None:
    """Variables that are already set win, unless DOTENV_CONFIG_OVERRIDE is set."""
    path = Path(os.environ.get("DOTENV_CONFIG_PATH") or ".env")
    if not path.is_file():
        return
    import dotenv

    from realm_grammar.source import read_source

    dotenv.load_dotenv(
        stream=io.StringIO(read_source(path, "dotenv file").text),
        override=bool(os.environ.get("DOTENV_CONFIG_OVERRIDE")),
        interpolate=False,
    )
