"""Finds the answer in a model's reply."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass

from realm_grammar.values import Json
from realm_runtime.agent.conversation import ANSWER_TOOL, ModelTurn

_FENCED = re.compile(r"```[a-zA-Z]*[ \t]*\n(.*?)\n[ \t]*```", re.DOTALL)
_OBJECT_START = re.compile(r'\{\s*["}]')
_DECODER = json.JSONDecoder()


@dataclass(frozen=True, slots=True)
class NoAnswer:
    why: str
    """All that the model is told."""


def answer_in(turn: ModelTurn, tools: Collection[str] = ()) -> Json | NoAnswer:
    """The answer tool's arguments, else the object that the text gives as its answer.

    `tools` are the names of the offered tools, by which a call written as text is known.
    """
    submitted = [call.arguments for call in turn.tool_calls if call.name == ANSWER_TOOL]
    if submitted:
        return submitted[-1]
    for text in (*reversed(_FENCED.findall(turn.text)), turn.text):
        if (found := _last_object(text)) is not None:
            return found
    return NoAnswer(
        "Your reply held no JSON object. Reply now with your answer as one JSON object."
    )


def _last_object(text: str) -> Json:
    found, position = None, 0
    while start := _OBJECT_START.search(text, position):
        try:
            found, position = _DECODER.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            # An object nested in the broken one is not an answer.
            position = max(error.pos, start.start() + 1)
        except (RecursionError, ValueError):
            return None
    return found
