"""The id of a plan that an assistant made. It is a label, equal to the TypeScript Realm's."""

import hashlib
import re
from collections.abc import Mapping

from realm_compiler.declarations.parts import DeclaredStep
from realm_compiler.program.named_checks import lowered_command
from realm_grammar.javascript import stringify
from realm_grammar.values import JsonObject

DEFAULT_NAME = "Dynamic Workflow"
_LONGEST_SLUG = 64


def created_id(metadata: Mapping[str, str], steps: Mapping[str, DeclaredStep]) -> str:
    name = metadata.get("name")
    content: JsonObject = {"name": name or DEFAULT_NAME, "version": 1, "schema_version": 1}
    content["steps"] = {step.name: _hashed_fields(step) for step in steps.values()}
    if "task_description" in metadata:
        content["protocol"] = {"quick_start": metadata["task_description"]}
    if "description" in metadata:
        content["description"] = metadata["description"]
    content["origin"] = "agent"
    content |= {key: metadata[key] for key in ("model", "agent") if key in metadata}
    slug = re.sub(r"[^a-z0-9]+", "-", (name or "").lower()).strip("-")[:_LONGEST_SLUG].strip("-")
    return f"{slug or 'dynamic'}-{hashlib.sha256(stringify(content).encode()).hexdigest()[:16]}"


def _hashed_fields(step: DeclaredStep) -> JsonObject:
    keys = (
        *("description", "execution", "depends_on"),
        *("input_schema", "llm_timeout_seconds", "structured_output"),
        *("for_each", "timeout_seconds"),
    )
    fields = {key: getattr(step.fields, key) for key in keys}
    fields["check"] = step.fields.check and lowered_command(step.fields.check)
    return {key: value for key, value in fields.items() if value is not None}
