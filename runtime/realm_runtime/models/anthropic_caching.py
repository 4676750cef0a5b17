"""Marks the parts of a Messages request that later requests will send again."""

from realm_grammar.values import JsonObject
from realm_runtime.models.conversation import Caching


def with_cache_markers(body: JsonObject, caching: Caching, shared_blocks: int) -> JsonObject:
    """Return a copy. Other elements begin with the same first `shared_blocks` blocks."""
    marker = {"type": "ephemeral", "ttl": "1h"} if caching.is_long else {"type": "ephemeral"}
    messages = list(body["messages"])
    copy = body | {"messages": messages}

    def marked(blocks: list[JsonObject], at: int = -1) -> list[JsonObject]:
        blocks = list(blocks)
        blocks[at] = blocks[at] | {"cache_control": marker}
        return blocks

    def mark(index: int, at: int = -1) -> None:
        messages[index] = messages[index] | {"content": marked(messages[index]["content"], at)}

    if caching.start and "system" in body:  # The tools come before it, so this covers them too.
        copy["system"] = marked([{"type": "text", "text": body["system"]}])
    if caching.start and shared_blocks:
        mark(0, shared_blocks - 1)
    # Only the model's messages hold thinking, which may not be marked.
    ours = [index for index, message in enumerate(messages) if message["role"] == "user"]
    # A marker finds an earlier entry only within 20 blocks, which one turn of calls can pass.
    if caching.history and len(ours) > 1:
        mark(ours[-2])
    if caching.end and ours:
        mark(ours[-1])
    return copy
