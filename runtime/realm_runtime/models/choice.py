"""Which model to ask, and the checks that providers share before any request."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args
from urllib.parse import urlsplit

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code

PromptCache: TypeAlias = Literal["auto", "short", "long", "off"]
USUAL_URLS = {
    "anthropic": ("ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
    "openai": ("OPENAI_BASE_URL", "https://api.openai.com/v1"),
}
"""The variable that moves a provider, and where it is otherwise."""


@dataclass(frozen=True, slots=True)
class ModelChoice:
    provider: str
    model: str = ""
    script: str | None = None
    base_url: str | None = None
    """A Chat Completions server for `openai`, or a Messages server for `anthropic`."""
    strict_base_url: bool = False
    """That server enforces strict output."""
    module: str | None = None
    """The Python file of the provider `module`."""
    prompt_cache: PromptCache = "auto"
    key_variable: str | None = None
    """The variable that holds its key. A `base_url` of someone else's gets none without it."""
    alias: str | None = None
    """The alias by which it was named, whose settings and fallback then hold too."""


def check_settings(choice: ModelChoice) -> None:
    """Refuse a setting that the chosen provider would ignore."""
    if choice.base_url is not None and choice.provider not in USUAL_URLS:
        message = f"--base-url does not go with the provider '{choice.provider}'."
        raise _invalid(message, "Pass --provider openai, or leave --base-url out.")
    if choice.strict_base_url and choice.base_url is None:
        raise _invalid("--strict-base-url needs --base-url.", "Pass both, or neither.")
    if choice.prompt_cache not in get_args(PromptCache):
        message = f"There is no prompt cache setting '{choice.prompt_cache}'."
        raise _invalid(message, f"Use one of: {', '.join(get_args(PromptCache))}.")


def require_model(choice: ModelChoice) -> str:
    if model := choice.model.strip():
        return model
    message = f"No model is named for the provider '{choice.provider}'."
    raise RealmError(Diagnostic(Code.MODEL_MISSING, message, "Pass --model NAME."))


def key_variable_of(choice: ModelChoice) -> str:
    return choice.key_variable or f"{choice.provider.upper()}_API_KEY"


def key_and_address(choice: ModelChoice, environ: Mapping[str, str]) -> tuple[str, str]:
    """A key goes only to its provider's address, or to one for which it was named."""
    variable, usual = USUAL_URLS[choice.provider]
    if choice.base_url is None:
        return _require_key(environ, key_variable_of(choice)), _own_address(
            environ, variable, usual
        )
    url = _checked_url(choice.base_url, "--base-url")
    if choice.key_variable:
        return _require_key(environ, choice.key_variable), url
    own = (urlsplit(each.strip())[:2] for each in (usual, environ.get(variable, "")))
    return read_key(environ, key_variable_of(choice)) if urlsplit(url)[:2] in own else "", url


def overridden_headers(
    choice: ModelChoice, environ: Mapping[str, str], key: str
) -> dict[str, str | None]:
    """An SDK adds those of this variable, which are meant for the provider and may hold a key."""
    lines = environ.get(f"{choice.provider.upper()}_CUSTOM_HEADERS", "").split("\n")
    is_others = choice.base_url and (choice.key_variable or not key)
    names = [line.partition(":")[0].strip() for line in lines if ":" in line and is_others]
    own = {"authorization": f"Bearer {key}", "x-api-key": key} if key else {}
    return {name: own.get(name.lower()) for name in names}


def _require_key(environ: Mapping[str, str], variable: str) -> str:
    if key := read_key(environ, variable):
        return key
    hint = (
        "Set it to your API key, in the shell or in the .env of the workflow's project. "
        "To run without one: --provider script --script FILE."
    )
    raise RealmError(Diagnostic(Code.API_KEY_MISSING, f"{variable} is not set.", hint))


def read_key(environ: Mapping[str, str], variable: str) -> str:
    """Empty if it is not set."""
    key = environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise _invalid(f"{variable} holds a character that no API key has.", "Copy the key again.")
    return key


def _own_address(environ: Mapping[str, str], variable: str, default: str) -> str:
    return _checked_url(environ.get(variable, "").strip() or default, variable)


def _checked_url(url: str, source: str) -> str:
    if _is_http_url(url.strip()):
        return url.strip()
    raise _invalid(f"{source} is not an http:// or https:// address.", "Correct or unset it.")


def _invalid(message: str, hint: str) -> RealmError:
    return RealmError(Diagnostic(Code.PROVIDER_SETTING_INVALID, message, hint))


def _is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        addressed = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return addressed and parts.scheme in ("http", "https") and url.isprintable()
