"""Which model to ask, and the checks that providers share before any request."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Literal, TypeAlias, get_args
from urllib.parse import urlsplit

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code
from realm_runtime.models.services import SERVICES

PromptCache: TypeAlias = Literal["auto", "short", "long", "off"]
_OPENAI_ACCOUNT = ("OpenAI-Organization", "OpenAI-Project")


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
    batch: bool | None = None
    """Requests go through the provider's batch API. With None, each alias decides."""
    deployment: str | None = None
    """The service knows the model under this name."""
    api: Literal["chat", "responses"] | None = None
    """The format for `openai`. Without it, a `base_url` means Chat Completions."""

    @property
    def is_chat(self) -> bool:
        if self.provider == "openai" and self.api:
            return self.api == "chat"
        return self.provider == "gemini" or (self.provider == "openai" and bool(self.base_url))

    def to_json(self) -> JsonObject:
        """A setting that earlier releases lacked is left out unless it is set."""
        later = ("alias", "batch", "deployment", "api")
        return {key: it for key, it in asdict(self).items() if it is not None or key not in later}


def check_settings(choice: ModelChoice) -> None:
    """Refuse a setting that the chosen provider would ignore."""
    if choice.base_url is not None and choice.provider not in SERVICES:
        message = f"--base-url does not go with the provider '{choice.provider}'."
        raise invalid_setting(message, "Pass --provider openai, or leave --base-url out.")
    if choice.strict_base_url and choice.base_url is None:
        raise invalid_setting("--strict-base-url needs --base-url.", "Pass both, or neither.")
    if choice.api and choice.provider != "openai":
        raise invalid_setting(
            f"'api' does not go with the provider '{choice.provider}'.", "Leave it out."
        )
    if choice.prompt_cache not in get_args(PromptCache):
        message = f"There is no prompt cache setting '{choice.prompt_cache}'."
        raise invalid_setting(message, f"Use one of: {', '.join(get_args(PromptCache))}.")


def require_model(choice: ModelChoice) -> str:
    if model := choice.model.strip():
        return model
    message = f"No model is named for the provider '{choice.provider}'."
    raise RealmError(Diagnostic(Code.MODEL_MISSING, message, "Pass --model NAME."))


def key_and_address(choice: ModelChoice, environ: Mapping[str, str]) -> tuple[str, str]:
    """A key goes only to its provider's address, or to one for which it was named.

    For a cloud, either may be empty, and its SDK then finds its own.
    """
    service = SERVICES[choice.provider]
    variable = choice.key_variable or service.keys[0]
    moved = {name: url for name in service.addresses if (url := environ.get(name, "").strip())}
    if choice.base_url is None:
        is_optional = service.is_cloud and not choice.key_variable
        key = read_key(environ, variable) if is_optional else _require_key(environ, variable)
        return key, next((_checked_url(url, name) for name, url in moved.items()), service.url)
    url = _checked_url(choice.base_url, "--base-url")
    if choice.key_variable:
        return _require_key(environ, variable), url
    if urlsplit(url)[:2] in (urlsplit(each)[:2] for each in (service.url, *moved.values())):
        return read_key(environ, variable), url
    if service.is_cloud:
        message = f"The 'base_url' would be sent your credentials for {service.title}."
        hint = f"Name a key for it with 'key_variable', or export {service.addresses[0]} instead."
        raise invalid_setting(message, hint)
    return "", url


def overridden_headers(
    choice: ModelChoice, environ: Mapping[str, str], key: str
) -> dict[str, str | None]:
    """An SDK adds headers from variables, which are meant for its maker and may hold a key."""
    sdk = SERVICES[choice.provider].sdk
    if sdk == choice.provider and not (choice.base_url and (choice.key_variable or not key)):
        return {}
    lines = environ.get(f"{sdk.upper()}_CUSTOM_HEADERS", "").split("\n")
    names = [line.partition(":")[0].strip() for line in lines if ":" in line]
    names += _OPENAI_ACCOUNT if choice.provider == "gemini" else ()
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
        raise invalid_setting(
            f"{variable} holds a character that no API key has.", "Copy the key again."
        )
    return key


def _checked_url(url: str, source: str) -> str:
    if _is_http_url(url.strip()):
        return url.strip()
    raise invalid_setting(
        f"{source} is not an http:// or https:// address.", "Correct or unset it."
    )


def invalid_setting(message: str, hint: str) -> RealmError:
    return RealmError(Diagnostic(Code.PROVIDER_SETTING_INVALID, message, hint))


def _is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        addressed = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return addressed and parts.scheme in ("http", "https") and url.isprintable()
