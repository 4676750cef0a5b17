"""Takes off the thinking that some servers leave at the start of a reply's text."""

import re

# Each pair is how some family of chat templates opens and closes a model's thinking.
_MARKERS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis": "<|channel|>final<|message|>",
}
_BLOCK = "|".join(f"{re.escape(start)}.*?{re.escape(end)}" for start, end in _MARKERS.items())
_BLOCKS = re.compile(rf"(?:\s*+(?:{_BLOCK}))++", re.DOTALL)
# Some templates put the opening tag in the prompt. No JSON string holds a raw line break, so a
# closing tag before one is not part of an answer.
_OPENED_IN_PROMPT = re.compile(r".*?</think>[ \t\r]*+\n", re.DOTALL)


def is_thinking(text: str) -> bool:
    return text.startswith(tuple(_MARKERS))


def without_thinking(text: str) -> str:
    """Thinking that is never closed stays, so that nothing in it passes for an answer."""
    text = text.removeprefix("\ufeff")
    thinking = _BLOCKS.match(text) or _OPENED_IN_PROMPT.match(text)
    return text[thinking.end() if thinking else 0 :].strip().removesuffix("<|return|>")
