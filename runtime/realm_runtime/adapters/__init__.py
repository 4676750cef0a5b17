"""The adapters that come with Realm."""

from collections.abc import Callable, Mapping

from realm_grammar.values import JsonObject
from realm_runtime.adapters.filesystem import FilesystemAdapter
from realm_runtime.adapters.github import GitHubAdapter
from realm_runtime.adapters.http import HttpAdapter
from realm_runtime.adapters.slack import SlackAdapter

BUILT_IN: Mapping[str, Callable[[JsonObject], object]] = {
    "filesystem": FilesystemAdapter,
    "github": GitHubAdapter,
    "http": HttpAdapter,
    "slack": SlackAdapter,
}
"""Each makes an adapter from its config, or raises a ValueError that names the faulty key."""
