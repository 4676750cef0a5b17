"""Model providers. Each is a line in `_PROVIDERS`, which names a module that has `prepare`."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.models.choice import ModelChoice, check_settings

if TYPE_CHECKING:
    from realm_runtime.models.batches import BatchApi
    from realm_runtime.models.conversation import Provider

__all__ = ["PROVIDER_NAMES", "ModelChoice", "batches_of", "check_choice", "has_batches"]

# `prepare` checks a choice without importing an SDK, and returns what opens the provider.
_PROVIDERS = {
    "anthropic": ".anthropic",
    "openai": ".openai",
    "bedrock": ".anthropic",
    "vertex": ".anthropic",
    "foundry": ".anthropic",
    "gemini": ".openai",
    "module": ".module",
    "script": ".script",
}
PROVIDER_NAMES = tuple(_PROVIDERS)


def check_choice(choice: ModelChoice, environ: Mapping[str, str]) -> Callable[[], "Provider"]:
    if choice.provider not in _PROVIDERS:
        message = f"There is no provider '{choice.provider}'."
        hint = f"Pass --provider with one of: {', '.join(PROVIDER_NAMES)}."
        raise RealmError(Diagnostic(Code.UNKNOWN_PROVIDER, message, hint))
    check_settings(choice)
    module = import_module(_PROVIDERS[choice.provider], __name__)
    opener: Callable[[], Provider] = module.prepare(choice, environ)
    return opener


def has_batches(choice: ModelChoice) -> bool:
    return choice.provider in ("anthropic", "openai") and not choice.is_chat


def batches_of(provider: "Provider") -> "BatchApi":
    from realm_runtime.models import anthropic, anthropic_batches, openai, openai_batches

    if isinstance(provider, anthropic.AnthropicProvider):
        return anthropic_batches.AnthropicBatches(provider)
    assert isinstance(provider, openai.OpenAIProvider)
    return openai_batches.OpenAIBatches(provider)
