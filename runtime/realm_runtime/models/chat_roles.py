"""Puts a Chat Completions conversation in an order of roles that a server's template takes."""

from realm_grammar.values import Json, JsonObject

_AFTER_RESULTS = {"role": "assistant", "content": "I have read the results."}


def add_user(messages: list[JsonObject], content: Json, gap: str = "\n\n") -> None:
    """Many templates refuse the user's message after another, or straight after a tool's."""
    role = messages[-1]["role"] if messages else None
    if role != "user":
        messages += [dict(_AFTER_RESULTS)] if role == "tool" else []
        messages.append({"role": "user", "content": content})
    elif isinstance(earlier := messages[-1]["content"], str) and isinstance(content, str):
        messages[-1] = {"role": "user", "content": earlier + gap + content}
    else:
        messages[-1] = {"role": "user", "content": _parts(earlier) + _parts(content)}


def _parts(content: Json) -> list[JsonObject]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return list(content)


def without_system_role(messages: list[JsonObject]) -> list[JsonObject]:
    """The system text begins the user's first message."""
    if messages[0]["role"] != "system":
        return messages
    first = [messages[0] | {"role": "user"}]
    add_user(first, messages[1]["content"])
    return first + messages[2:]


def without_tool_role(messages: list[JsonObject]) -> list[JsonObject]:
    """Calls and results are retold as text, so that the user and the assistant take turns."""
    retold: list[JsonObject] = []
    for message in messages:
        if message["role"] == "tool":
            add_user(
                retold, f"Result of tool call {message['tool_call_id']}:\n{message['content']}"
            )
        elif message["role"] == "user":
            add_user(retold, message["content"])
        elif calls := message.get("tool_calls"):
            named = ((call["id"], call["function"]) for call in calls)
            lines = (f"Tool call {id}: {it['name']} {it['arguments']}" for id, it in named)
            text = "\n".join([message["content"], *lines]).strip()
            retold.append({"role": "assistant", "content": text})
        elif message != _AFTER_RESULTS:
            retold.append(message)
    return retold
