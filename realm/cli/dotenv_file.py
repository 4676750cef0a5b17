"""Every command reads ./.env first."""

import io
import os
from collections.abc import Callable
from pathlib import Path

_replaced: dict[bytes, bytes | None] = {}
"""What each variable was before the file set it."""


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
            _replaced[name.encode()] = os.environb.get(name.encode())
            os.environb[name.encode()] = value.encode()


def withhold_dotenv(is_kept: Callable[[str], object] = lambda _: False) -> None:
    """Takes the file's values out of the environment again, before code under test can see them."""
    os.environ["PYTHON_DOTENV_DISABLED"] = "1"  # That code may call `dotenv.load_dotenv` itself.
    for name, before in _replaced.items():
        if is_kept(name.decode()):
            continue
        del os.environb[name]
        if before is not None:
            os.environb[name] = before
