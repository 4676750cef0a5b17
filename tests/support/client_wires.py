"""A scripted model, as each assistant's program wants it spoken.

A script is a generator. It yields a `Call` or a final text, and is sent what the model is told next.
"""

import json
from itertools import count
from typing import NamedTuple

from support.loopback import EVENTS, LoopbackServer, Reply
from support.streaming import framed, message_events


class Call(NamedTuple):
    tool: str
    """It is `shell`, or one of Realm's."""
    arguments: dict


def text_in(content):
    if isinstance(content, list):
        return "".join(part.get("text", "") for part in content)
    return content or ""


def events(*each):
    return Reply("".join(map(framed, each)), headers=EVENTS)


class Model(LoopbackServer):
    def __init__(self, script):
        super().__init__()
        self._script, self._ids = script, map(str, count(1))
        self._last, self.error = None, None

    def serve(self, request):
        if not (request.body and request.body.get("tools")):
            return self.aside(request)
        try:
            self._last = self._script.send(self._last and self.told(request.body, self._last))
        except StopIteration:
            self._last = "Done."
        except Exception as error:
            self._last, self.error = "Failed.", error
        return self.says(self._last) if isinstance(self._last, str) else self.calls(*self._last)

    def aside(self, request):
        return self.says("A title") if request.body else Reply({}, 404)


class Responses(Model):
    _has_searched = False

    def serve(self, request):
        if request.body and not self._has_searched:
            self._has_searched, query = True, {"query": "realm workflow run step page", "limit": 30}
            search = {"type": "tool_search_call", "execution": "client", "arguments": query}
            return self._item(search | {"call_id": "search"})
        return super().serve(request)

    def told(self, body, last):
        if isinstance(last, str):
            return text_in(body["input"][-1].get("content"))
        return text_in([it for it in body["input"] if "output" in it][-1]["output"])

    def calls(self, tool, arguments):
        named = {"namespace": "mcp__realm", "name": tool}
        if tool == "shell":
            named, arguments = {"name": "exec_command"}, {"cmd": arguments["command"]}
        call = {"type": "function_call", "call_id": next(self._ids)}
        return self._item(call | named | {"arguments": json.dumps(arguments)})

    def says(self, text):
        content = [{"type": "output_text", "text": text}]
        message = {"type": "message", "role": "assistant", "id": next(self._ids)}
        return self._item(message | {"content": content})

    def _item(self, item):
        response = {"response": {"id": next(self._ids)}}
        return events(
            {"type": "response.created"} | response,
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed"} | response,
        )


class Gemini(Model):
    def told(self, body, last):
        parts = body["contents"][-1]["parts"]
        results = [it["functionResponse"]["response"] for it in parts if "functionResponse" in it]
        return "".join(map(str, results[0].values())) if results else text_in(parts)

    def calls(self, tool, arguments):
        name = "run_shell_command" if tool == "shell" else f"mcp_realm_{tool}"
        return self._part({"functionCall": {"name": name, "args": arguments}})

    def says(self, text):
        return self._part({"text": text})

    def _part(self, part):
        content = {"role": "model", "parts": [part]}
        return events({"candidates": [{"content": content, "finishReason": "STOP"}]})


class Chat(Model):
    def told(self, body, last):
        return text_in(body["messages"][-1]["content"])

    def calls(self, tool, arguments):
        name = "bash" if tool == "shell" else f"realm_{tool}"
        arguments = arguments | ({"description": "A command"} if tool == "shell" else {})
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"index": 0, "id": next(self._ids), "type": "function", "function": function}
        return self._delta({"tool_calls": [call]}, "tool_calls")

    def says(self, text):
        return self._delta({"content": text}, "stop")

    def _delta(self, delta, reason):
        choice = {"index": 0, "delta": {"role": "assistant"} | delta, "finish_reason": reason}
        return events({"id": "c", "choices": [choice]}, "[DONE]")


class Messages(Model):
    def told(self, body, last):
        turns = body["messages"]
        since = max(at for at, turn in enumerate(turns) if turn["role"] == "assistant") + 1
        contents = [turn["content"] for turn in turns[since:]]
        blocks = [block for content in contents if isinstance(content, list) for block in content]
        results = [it["content"] for it in blocks if it["type"] == "tool_result"]
        return "".join(map(text_in, results or contents))

    def calls(self, tool, arguments):
        name = "Bash" if tool == "shell" else f"mcp__realm__{tool}"
        use = {"type": "tool_use", "id": f"toolu_{next(self._ids)}", "name": name}
        return self._message(use | {"input": arguments}, "tool_use")

    def says(self, text):
        return self._message({"type": "text", "text": text}, "end_turn")

    def _message(self, block, reason):
        message = {"id": f"msg_{next(self._ids)}", "type": "message", "role": "assistant"}
        message |= {"model": "m", "usage": {"input_tokens": 1, "output_tokens": 1}}
        return events(*message_events(message | {"content": [block], "stop_reason": reason}))
