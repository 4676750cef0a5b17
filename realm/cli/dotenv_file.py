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

    stream = io.StringIO(read_source(path, "dotenv file").text)
    overrides = bool(os.environ.get("DOTENV_CONFIG_OVERRIDE"))
    for name, value in dotenv.dotenv_values(stream=stream, interpolate=False).items():
        # As bytes, because the locale's encoding may lack the value's letters.
        if value is not None and (overrides or name.encode() not in os.environb):
            os.environb[name.encode()] = value.encode()
