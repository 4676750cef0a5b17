"""Writes the workflows that are measured."""

import json
from collections.abc import Mapping
from pathlib import Path

ANSWER_SCHEMA = {
    "type": "object",
    "required": ["text"],
    "properties": {"text": {"type": "string"}},
    "additionalProperties": False,
}


def output_of(step: int) -> dict[str, str]:
    """200 bytes of text, different at each step."""
    return {"text": f"step {step:<5}" * 20}


def agent_step(prompt: str) -> dict[str, object]:
    return {"execution": "agent", "prompt": prompt, "input_schema": ANSWER_SCHEMA}


def chain(length: int, step: Mapping[str, object]) -> dict[str, dict[str, object]]:
    return {f"s{n}": {**step, "depends_on": [f"s{n - 1}"] if n else []} for n in range(length)}


def write_workflow(folder: Path, steps: Mapping[str, Mapping[str, object]], code: str = "") -> Path:
    """The workflow `bench`, with `code` as its extensions. JSON is YAML, too."""
    document: dict[str, object] = {"id": "bench", "name": "Bench", "version": 1}
    if code:
        (folder / "steps.py").write_text(code, "utf-8")
        document["extensions"] = "steps.py"
    document["steps"] = {name: {"description": "A step.", **step} for name, step in steps.items()}
    path = folder / "workflow.yaml"
    path.write_text(json.dumps(document, indent=1), "utf-8")
    return path
