"""Chooses the SDK's client for Claude on Bedrock, Vertex or Foundry, and its credentials."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Any

from realm_runtime.models.choice import ModelChoice, invalid_setting, read_key
from realm_runtime.models.services import SERVICES
from realm_runtime.system.threads import in_thread

CREDENTIALS_HINTS = {
    "bedrock": "Set AWS_BEARER_TOKEN_BEDROCK, or AWS credentials, that may invoke the model, "
    "and AWS_REGION unless your profile has a region.",
    "vertex": "Log in with 'gcloud auth application-default login', or set "
    "GOOGLE_APPLICATION_CREDENTIALS, for an account that may use the model.",
    "foundry": "Set ANTHROPIC_FOUNDRY_API_KEY, or log in with 'az login', for that resource.",
}
"""Each says what to do when that cloud has no credentials, or refuses them."""
_NAME = r"[A-Za-z0-9-]*"
_ENTRA_SCOPE = "https://ai.azure.com/.default"


@dataclass(frozen=True, slots=True)
class Client:
    class_name: str
    model: str
    """The service knows the model under this name."""
    options: Callable[[], Mapping[str, Any]]
    """It may import a library."""


def client_for(choice: ModelChoice, key: str, url: str, environ: Mapping[str, str]) -> Client:
    """Raises RealmError."""
    model = choice.model.strip()
    if choice.provider != "foundry" and "claude" not in model and not model.startswith("arn:"):
        message = f"Realm reaches only Claude through '{choice.provider}:', and not '{model}'."
        hint = "For Gemini, use gemini:NAME. For another model, use --base-url."
        raise invalid_setting(message, hint)
    client = {"bedrock": _bedrock, "vertex": _vertex, "foundry": _foundry}[choice.provider]
    return client(choice.deployment or model, key, url, environ)


def _bedrock(model: str, key: str, url: str, environ: Mapping[str, str]) -> Client:
    """Bedrock has a Messages endpoint, Mantle, and the older InvokeModel, with other names."""
    model = f"anthropic.{model}" if model.startswith("claude-") else model
    is_mantle = model.startswith("anthropic.") and not re.search(r"-v\d", model)
    invoke, mantle = (environ.get(name, "").strip() for name in SERVICES["bedrock"].addresses)
    if bool(invoke) != bool(mantle):  # A gateway must not be passed over.
        is_mantle = bool(mantle)
    elif is_mantle and url == invoke:
        url = mantle
    region = _place(environ, "AWS_REGION") or _place(environ, "AWS_DEFAULT_REGION")
    options: dict[str, Any] = {
        "aws_region": region,
        "base_url": url or None,
        "api_key": key or None,
    }
    if not key and (access_key := read_key(environ, "AWS_ACCESS_KEY_ID")):
        options |= {
            "aws_access_key": access_key,
            "aws_secret_key": read_key(environ, "AWS_SECRET_ACCESS_KEY") or None,
            "aws_session_token": read_key(environ, "AWS_SESSION_TOKEN") or None,
        }
    if not (key and is_mantle):
        _require("boto3", "bedrock")
    if is_mantle:
        return Client("AsyncAnthropicBedrockMantle", model, lambda: options)
    if not key and "AWS_BEARER_TOKEN_BEDROCK" in environ:  # The SDK takes a blank one for a token.
        raise invalid_setting("AWS_BEARER_TOKEN_BEDROCK is set, but blank.", "Unset it.")
    return Client("AsyncAnthropicBedrock", model, lambda: options | {"middleware": [_pass_on]})


async def _pass_on(request: Any, call_next: Callable[[Any], Any]) -> Any:
    """With any middleware, the SDK turns AWS's binary frames into ordinary events."""
    return await call_next(request)


def _vertex(model: str, key: str, url: str, environ: Mapping[str, str]) -> Client:
    options = {
        "region": _required(environ, "CLOUD_ML_REGION", "a region, or to 'global'"),
        "project_id": _required(
            environ, "ANTHROPIC_VERTEX_PROJECT_ID", "your project's id", r"[\w.:-]*"
        ),
        "access_token": key or None,
        "base_url": url or None,
    }
    if not key:
        _require("google.auth", "vertex")
    return Client("AsyncAnthropicVertex", model, lambda: options)


def _foundry(model: str, key: str, url: str, environ: Mapping[str, str]) -> Client:
    if not url:
        resource = _required(environ, "ANTHROPIC_FOUNDRY_RESOURCE", "your resource's name")
        url = f"https://{resource}.services.ai.azure.com/anthropic/"
    if not key:
        _require("azure.identity", "foundry", " Or set ANTHROPIC_FOUNDRY_API_KEY.")

    def options() -> dict[str, Any]:
        credential = {"api_key": key} if key else {"azure_ad_token_provider": _entra_tokens()}
        return {"base_url": url, **credential}

    return Client("AsyncAnthropicFoundry", model, options)


def _entra_tokens() -> Callable[[], object]:
    from azure.identity import DefaultAzureCredential, get_bearer_token_provider

    return partial(in_thread, get_bearer_token_provider(DefaultAzureCredential(), _ENTRA_SCOPE))


def _place(environ: Mapping[str, str], variable: str, pattern: str = _NAME) -> str | None:
    """It becomes part of an address."""
    value = environ.get(variable, "").strip()
    if not re.fullmatch(pattern, value):
        message = f"{variable} may hold only a name, and not an address or a path."
        raise invalid_setting(message, "Correct it.")
    return value or None


def _required(environ: Mapping[str, str], variable: str, what: str, pattern: str = _NAME) -> str:
    if value := _place(environ, variable, pattern):
        return value
    raise invalid_setting(f"{variable} is not set.", f"Set it to {what}.")


def _require(module: str, extra: str, otherwise: str = "") -> None:
    if not (find_spec(module.partition(".")[0]) and find_spec(module)):
        message = f"The provider '{extra}' needs the library {module}, which is not installed."
        raise invalid_setting(message, f"Install Realm with the extra '{extra}'.{otherwise}")
