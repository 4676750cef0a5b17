"""Model providers. Each is one line in `_PROVIDERS`, which names a `prepare` function."""

from collections.abc import Callable, Mapping

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.models import anthropic, module, openai, script
from realm_runtime.models.anthropic_batches import AnthropicBatches
from realm_runtime.models.batches import BatchApi
from realm_runtime.models.choice import ModelChoice, check_settings
from realm_runtime.models.conversation import Provider
from realm_runtime.models.openai_batches import OpenAIBatches

__all__ = ["PROVIDER_NAMES", "ModelChoice", "batches_of", "check_choice", "has_batches"]

# `prepare` checks a choice without importing an SDK, and returns what opens the provider.
_PROVIDERS: dict[str, Callable[[ModelChoice, Mapping[str, str]], Callable[[], Provider]]] = {
    "anthropic": anthropic.prepare,
    "openai": openai.prepare,
    "bedrock": anthropic.prepare,
    "vertex": anthropic.prepare,
    "foundry": anthropic.prepare,
    "gemini": openai.prepare,
    "module": module.prepare,
    "script": script.prepare,
}
PROVIDER_NAMES = tuple(_PROVIDERS)


def check_choice(choice: ModelChoice, environ: Mapping[str, str]) -> Callable[[], Provider]:
    """Returns what opens the provider, which alone imports an SDK. Raises RealmError."""
    if choice.provider not in _PROVIDERS:
        message = f"There is no provider '{choice.provider}'."
        hint = f"Pass --provider with one of: {', '.join(PROVIDER_NAMES)}."
        raise RealmError(Diagnostic(Code.UNKNOWN_PROVIDER, message, hint))
    check_settings(choice)
    return _PROVIDERS[choice.provider](choice, environ)


def has_batches(choice: ModelChoice) -> bool:
    return choice.provider in ("anthropic", "openai") and not choice.is_chat


def batches_of(provider: Provider) -> BatchApi:
    """Call this only if the provider's choice `has_batches`."""
    if isinstance(provider, anthropic.AnthropicProvider):
        return AnthropicBatches(provider)
    assert isinstance(provider, openai.OpenAIProvider)
    return OpenAIBatches(provider)
