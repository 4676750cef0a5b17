"""Puts a gate's question to the person behind the assistant, as a form that the client shows."""

import json
import secrets
from collections import Counter
from typing import Any

import anyio
import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError

from realm.text.forms import Field, data_from, fields_of
from realm.text.plain import printable
from realm_grammar.values import JsonObject, compact

_MOST_FORMS = 4
"""For one gate: the first, and three more on request."""
_MOST_AWAITED = 256
_MOST_ROUNDS = 8
"""A newer client repeats its call for each form, and gives up after ten."""
_FIRST_VERSION_WITHOUT_REQUESTS_TO_CLIENTS = "2026-07-28"


def has_forms(context: ServerRequestContext[Any]) -> bool:
    capabilities = context.session.client_capabilities
    elicitation = capabilities.elicitation if capabilities else None
    return elicitation is not None and (elicitation.form is not None or elicitation.url is None)


class Forms:
    def __init__(self, wait_seconds: float) -> None:
        self._wait_seconds = wait_seconds
        self._sent: Counter[str] = Counter()
        self._awaited: dict[str, tuple[JsonObject, int]] = {}

    def is_due(self, tool: str, reply: JsonObject, rounds: int) -> bool:
        if reply.get("status") != "confirm_required" or rounds >= _MOST_ROUNDS:
            return False
        return self._sent[reply["gate"]["gate_id"]] < (
            _MOST_FORMS if tool == "present_question" else 1
        )

    def note_sent(self, reply: JsonObject) -> None:
        self._sent[reply["gate"]["gate_id"]] += 1

    async def ask(
        self, context: ServerRequestContext[Any], reply: JsonObject, rounds: int
    ) -> types.InputRequiredResult | types.ElicitResult | None:
        """The person's answer, or what makes a newer client fetch it and repeat the call."""
        message, schema = _form(reply["gate"])
        if context.protocol_version >= _FIRST_VERSION_WITHOUT_REQUESTS_TO_CLIENTS:
            # The token keeps the repeated call from doing its work again.
            token = secrets.token_urlsafe()
            self._awaited[token] = reply, rounds + 1
            if len(self._awaited) > _MOST_AWAITED:
                del self._awaited[next(iter(self._awaited))]
            form = types.ElicitRequestFormParams(message=message, requested_schema=schema)
            requests: Any = {"gate": types.ElicitRequest(params=form)}
            return types.InputRequiredResult(input_requests=requests, request_state=token)
        try:
            with anyio.fail_after(self._wait_seconds):
                return await context.session.elicit_form(message, schema)
        except (TimeoutError, MCPError, ValueError):
            return None

    def returned(
        self, params: types.CallToolRequestParams
    ) -> tuple[tuple[JsonObject, types.ElicitResult | None] | None, int]:
        """Give the held reply with the person's answer, if any, and the call's forms so far."""
        reply, rounds = self._awaited.pop(params.request_state or "", (None, 0))
        answer = (params.input_responses or {}).get("gate")
        answer = answer if isinstance(answer, types.ElicitResult) else None
        return (reply, answer) if reply else None, rounds


def _form(gate: JsonObject) -> tuple[str, JsonObject]:
    question = gate.get("display") or gate.get("preview_text")
    question = question or json.dumps(gate["preview"], indent=2, ensure_ascii=False)
    if gate.get("before") and gate["preview"]:
        question += f"\n{json.dumps(gate['preview'], indent=2, ensure_ascii=False)}"
    if "tool" in gate and "is_question" not in gate:
        question += f"\n{json.dumps(gate['arguments'], indent=2, ensure_ascii=False)}"
        calls = (
            f"{each['server_id']}:{each['tool']} {compact(each['args'])}"
            for each in gate["tool_calls"]
        )
        if gate["tool_calls"]:
            question += "\n".join(["\n\nIts calls so far:", *calls])
    properties: JsonObject = {
        "choice": {"type": "string", "title": "Your choice", "enum": gate["choices"]},
        "note": {
            "type": "string",
            "title": "Your answer" if "is_question" in gate else "A note (optional)",
        },
    }
    for choice, form in gate.get("data_schemas", {}).items():
        properties |= {
            _key(choice, field.name): _property(choice, field) for field in fields_of(form)
        }
    schema = {"type": "object", "properties": properties, "required": ["choice"]}
    return f"Step '{gate['step_name']}' asks:\n\n{printable(question)}", schema


def data_in(content: JsonObject, gate: JsonObject, choice: str) -> JsonObject | None:
    """What was filled in for the choice that was made."""
    if (form := gate.get("data_schemas", {}).get(choice)) is None:
        return None
    return data_from(form, {f.name: content.get(_key(choice, f.name)) for f in fields_of(form)})


def _key(choice: str, name: str) -> str:
    return f"{choice}.{name}"


def _property(choice: str, field: Field) -> JsonObject:
    """A form has only plain fields, and cannot require one for a single choice."""
    need = f"{'Needed' if field.is_required else 'Optional'} for '{choice}': {field.takes}."
    kind = "string" if field.kind == "json" or field.values else field.kind
    described = {
        "type": kind,
        "title": field.title,
        "description": f"{need} {field.description}".strip(),
    }
    return described | ({"enum": field.options} if field.options else {})
