"""The hosted services, and the variables that say where each is and who is asking."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Service:
    title: str
    sdk: Literal["anthropic", "openai"]
    keys: tuple[str, ...]
    """Any of these variables holds a credential."""
    addresses: tuple[str, ...]
    """Any of these variables moves the service."""
    url: str = ""
    """A cloud has none, as its address follows from its `places`."""
    places: tuple[str, ...] = ()
    """These variables also decide where a prompt goes."""

    @property
    def is_cloud(self) -> bool:
        """Without a key, a cloud's library finds the machine's own credentials."""
        return not self.url


SERVICES = {
    "anthropic": Service(
        "Anthropic",
        "anthropic",
        ("ANTHROPIC_API_KEY",),
        ("ANTHROPIC_BASE_URL",),
        "https://api.anthropic.com",
    ),
    "openai": Service(
        "OpenAI", "openai", ("OPENAI_API_KEY",), ("OPENAI_BASE_URL",), "https://api.openai.com/v1"
    ),
    "gemini": Service(
        "Gemini",
        "openai",
        ("GEMINI_API_KEY",),
        ("GEMINI_BASE_URL",),
        "https://generativelanguage.googleapis.com/v1beta/openai/",
    ),
    "bedrock": Service(
        "Bedrock",
        "anthropic",
        ("AWS_BEARER_TOKEN_BEDROCK", "AWS_ACCESS_KEY_ID"),
        ("ANTHROPIC_BEDROCK_BASE_URL", "ANTHROPIC_BEDROCK_MANTLE_BASE_URL"),
        places=("AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE"),
    ),
    "vertex": Service(
        "Vertex",
        "anthropic",
        ("CLOUDSDK_AUTH_ACCESS_TOKEN",),
        ("ANTHROPIC_VERTEX_BASE_URL",),
        places=("CLOUD_ML_REGION", "ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_APPLICATION_CREDENTIALS"),
    ),
    "foundry": Service(
        "Foundry",
        "anthropic",
        ("ANTHROPIC_FOUNDRY_API_KEY",),
        ("ANTHROPIC_FOUNDRY_BASE_URL",),
        places=("ANTHROPIC_FOUNDRY_RESOURCE",),
    ),
}


def speaks_messages(provider: str) -> bool:
    return provider in SERVICES and SERVICES[provider].sdk == "anthropic"
