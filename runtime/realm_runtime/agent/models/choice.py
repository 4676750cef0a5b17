"""Which model to ask, and the checks that providers share before any request."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.agent.models.codes import Code


@dataclass(frozen=True, slots=True)
class ModelChoice:
    provider: str
    model: str = ""
    script: str | None = None
    base_url: str | None = None
    """A Chat Completions server, for the provider `openai`."""
    strict_base_url: bool = False
    """That server enforces strict output."""
    module: str | None = None
    """The Python file of the provider `module`."""
    prompt_cache: Literal["auto", "short", "long", "off"] = "auto"


def require_model(choice: ModelChoice) -> str:
    if model := choice.model.strip():
        return model
    message = f"No model is named for the provider '{choice.provider}'."
    raise RealmError(Diagnostic(Code.MODEL_MISSING, message, "Pass --model NAME."))


def require_key(environ: Mapping[str, str], variable: str) -> str:
    key = environ.get(variable, "").strip()
    if not key:
        hint = "Set it to your API key, or run without one: --provider script --script FILE."
        raise RealmError(Diagnostic(Code.API_KEY_MISSING, f"{variable} is not set.", hint))
    if not (key.isascii() and key.isprintable()):
        message = f"{variable} holds a character that no API key has."
        raise RealmError(Diagnostic(Code.PROVIDER_SETTING_INVALID, message, "Copy the key again."))
    return key


def read_base_url(environ: Mapping[str, str], variable: str, default: str) -> str:
    url = environ.get(variable, "").strip() or default
    if _is_http_url(url):
        return url
    message = f"{variable} is not an http:// or https:// address."
    raise RealmError(Diagnostic(Code.PROVIDER_SETTING_INVALID, message, "Correct or unset it."))


def _is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        addressed = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return addressed and parts.scheme in ("http", "https") and url.isprintable()
