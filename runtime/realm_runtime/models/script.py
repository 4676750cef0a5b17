"""Scripted model turns from a file: no key, no network, and the same turns every time."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, model_validator

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.model_files import read_model_file
from realm_grammar.values import Json, JsonObject, compact
from realm_runtime.codes import Code
from realm_runtime.interpreter.work import entry_for
from realm_runtime.models.choice import ModelChoice
from realm_runtime.models.conversation import (
    ANSWER_TOOL,
    DECLINE_TOOL,
    Carrier,
    Media,
    ModelRequest,
    ModelTurn,
    Provider,
    ToolCall,
    Usage,
)
from realm_runtime.models.failures import Failure


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class _Call(_Strict):
    call: str
    arguments: JsonObject | str = Field(default_factory=dict)


class _Usage(_Strict):
    input_tokens: NonNegativeInt = 0
    output_tokens: NonNegativeInt = 0
    cache_read_tokens: NonNegativeInt = 0
    cache_write_tokens: NonNegativeInt = 0


class _Turn(_Strict):
    text: str = ""
    call: str | None = None
    arguments: JsonObject = Field(default_factory=dict)
    calls: list[_Call] = Field(default_factory=list)
    answer: Json = None
    decline: str | None = None
    usage: _Usage | None = None
    delay_seconds: float = Field(default=0, ge=0, allow_inf_nan=False)

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.model_fields_set & {"text", "call", "calls", "answer", "decline"}:
            raise ValueError("a turn needs one of text, call, calls, answer and decline")
        if self.arguments and self.call is None:
            raise ValueError("arguments need a call")
        return self


class _Alternative(_Strict):
    prompt_has: list[str]
    steps: dict[str, list[_Turn]]


class _Script(_Strict):
    steps: dict[str, list[_Turn]]
    when: list[_Alternative] = Field(default_factory=list)


def prepare(choice: ModelChoice, environ: Mapping[str, str]) -> Callable[[], Provider]:
    if not choice.script:
        message = "The provider 'script' needs a file of scripted turns."
        raise RealmError(Diagnostic(Code.SCRIPT_INVALID, message, "Pass --script FILE."))
    script = read_model_file(_Script, Path(choice.script), "script")
    return partial(ScriptProvider, script, choice)


class ScriptProvider:
    """Stateless: the next turn follows from how many the conversation already holds."""

    def __init__(self, script: _Script, choice: ModelChoice) -> None:
        self._script = script
        self._choice = choice

    def media_obstacle(self, media: Media) -> str | None:
        return None

    def can_decline(self, request: ModelRequest) -> bool:
        return True

    def carrier(self, request: ModelRequest) -> Carrier:
        return "prompt"

    def strict_obstacle(self, request: ModelRequest) -> str | None:
        return "provider_unsupported"

    async def complete(self, request: ModelRequest) -> ModelTurn:
        prompt = getattr(request.turns[0], "text", "")
        fitting = (
            each.steps for each in self._script.when if all(w in prompt for w in each.prompt_has)
        )
        found = (entry_for(steps, request.step) for steps in (*fitting, self._script.steps))
        turns: list[_Turn] = next(filter(None, found), [])
        index = sum(isinstance(turn, ModelTurn) for turn in request.turns)
        if index >= len(turns):
            detail = f"step '{request.step}' needs turn {index + 1}, and it has {len(turns)}"
            raise Failure.SCRIPT_EXHAUSTED.error(f"The script {self._choice.script}", detail)
        await asyncio.sleep(turns[index].delay_seconds)
        return replace(_play(turns[index], index, request), model=self._choice.model or "script")

    async def aclose(self) -> None:
        """There is nothing to release."""


def _play(turn: _Turn, index: int, request: ModelRequest) -> ModelTurn:
    names = {tool.label: tool.name for tool in request.tools}
    asked: list[tuple[str, Json]] = [(turn.call, turn.arguments)] if turn.call is not None else []
    asked += [(call.call, call.arguments) for call in turn.calls]
    asked += [] if turn.decline is None else [(DECLINE_TOOL, {"reason": turn.decline})]
    text = turn.text
    if isinstance(turn.answer, dict):
        asked.append((ANSWER_TOOL, turn.answer))
    elif "answer" in turn.model_fields_set:
        is_text = isinstance(turn.answer, str) and request.wants_text
        text = turn.answer if is_text else compact(turn.answer)
    calls = tuple(
        ToolCall(f"call_{index + 1}_{number}", names.get(label, label), arguments)
        for number, (label, arguments) in enumerate(asked, start=1)
    )
    usage = Usage(**turn.usage.model_dump()) if turn.usage else None
    return ModelTurn(text, calls, usage=usage)
