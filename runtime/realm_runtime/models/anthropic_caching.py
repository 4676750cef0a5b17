"""Marks the parts of a Messages request that later requests will send again."""

from realm_grammar.values import JsonObject
from realm_runtime.models.choice import PromptCache

# A marker finds an earlier entry only within 20 blocks, which one turn of parallel calls can pass.
# So the end of the previous request is marked again.
_MARKED_MESSAGES = 2


def with_cache_markers(body: JsonObject, cache: PromptCache, *, goes_on: bool) -> JsonObject:
    """A copy with the fixed prefix marked and, if the conversation `goes_on`, its tail."""
    if cache == "off":
        return body
    marker = {"type": "ephemeral", "ttl": "1h"} if cache == "long" else {"type": "ephemeral"}

    def marked(blocks: list[JsonObject]) -> list[JsonObject]:
        return [*blocks[:-1], blocks[-1] | {"cache_control": marker}]

    messages = list(body["messages"])
    copy = body | {"messages": messages}
    if "system" in body:  # The tools come before it, so this covers them too.
        copy["system"] = marked([{"type": "text", "text": body["system"]}])
    elif "tools" in body:
        copy["tools"] = marked(body["tools"])
    if goes_on:
        # Only the model's messages hold thinking, which may not be marked.
        ours = [index for index, message in enumerate(messages) if message["role"] == "user"]
        for index in ours[-_MARKED_MESSAGES:]:
            messages[index] = messages[index] | {"content": marked(messages[index]["content"])}
    return copy
