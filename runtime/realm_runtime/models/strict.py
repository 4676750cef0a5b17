"""Which schemas of a request a provider is asked to enforce, and in what form."""

import re
from dataclasses import dataclass

from realm_compiler.schemas.dialect import KEYWORDS, walk
from realm_compiler.schemas.strict import (
    UNENFORCED_BY_ANTHROPIC,
    StrictProvider,
    fit_one_request,
    is_eligible,
)
from realm_grammar.values import Json, JsonObject
from realm_runtime.models.conversation import DECLINE_TOOL, ModelRequest
from realm_runtime.models.schemas import as_object_schema, tool_schema
from realm_runtime.tools.spec import ToolSpec

_ENFORCED_BY_NEITHER = {
    *("uniqueItems", "contains", "minContains", "maxContains", "unevaluatedItems"),
    *("minProperties", "maxProperties", "propertyNames", "unevaluatedProperties"),
    *("dependentRequired", "dependentSchemas", "then", "else", "contentMediaType"),
}
_UNSENT = {
    "anthropic": {*_ENFORCED_BY_NEITHER, *UNENFORCED_BY_ANTHROPIC, "pattern"},
    "openai": _ENFORCED_BY_NEITHER,
}
_OF_SCHEMAS = re.compile(
    r"schema|strict|format|grammar|output_config|tool|propert|parameter|not (supported|permitted)",
    re.IGNORECASE,
)
_COMMON_FORMATS = ("date", "date-time", "time", "duration", "email", "hostname", "ipv4", "ipv6")
_FORMATS = {"anthropic": (*_COMMON_FORMATS, "uuid", "uri"), "openai": (*_COMMON_FORMATS, "uuid")}


@dataclass(frozen=True, slots=True)
class OfferedTool:
    name: str
    description: str
    schema: JsonObject
    strict: bool


_DECLINE = OfferedTool(
    DECLINE_TOOL,
    "End the step without an answer, because the task cannot be done.",
    {
        "type": "object",
        "properties": {"reason": {"type": "string", "description": "What stands in the way."}},
        "required": ["reason"],
    },
    strict=False,
)


def obstacle(request: ModelRequest, provider: StrictProvider) -> str | None:
    if request.tools:
        eligible = bool(_strict_names(request.tools, provider))
    else:
        eligible = is_eligible(request.answer_schema, provider)
    return None if eligible else "gate_ineligible"


def offered_tools(request: ModelRequest, provider: StrictProvider) -> list[OfferedTool]:
    names = _strict_names(request.tools, provider) if request.strict else set()
    return [
        OfferedTool(
            tool.name,
            tool.description,
            _enforceable(tool.input_schema, provider) if tool.name in names else tool_schema(tool),
            tool.name in names,
        )
        for tool in request.tools
    ] + ([_DECLINE] if request.may_decline else [])


def enforced_answer(request: ModelRequest, provider: StrictProvider) -> JsonObject | None:
    """The schema that the reply's text is held to, if there is one."""
    if request.strict and not request.tools:
        return _enforceable(request.answer_schema, provider)
    return None


def is_all_enforced(request: ModelRequest, provider: StrictProvider) -> bool:
    """Whether the enforced format says all that the answer's schema does."""
    if not (sent := enforced_answer(request, provider)):
        return False
    kept = dict(walk(sent))
    whole = walk(as_object_schema(request.answer_schema))
    return all(node.keys() <= kept.get(path, {}).keys() for path, node in whole)


def downgrade_reason(status: int, words: str) -> str | None:
    return "api_rejected_schema" if status == 400 and _OF_SCHEMAS.search(words) else None


def _strict_names(tools: tuple[ToolSpec, ...], provider: StrictProvider) -> set[str]:
    """Choose the eligible tools that fit the request's limits, first come first served."""
    chosen: dict[str, JsonObject] = {}
    for tool in tools:
        schema = tool_schema(tool)
        if is_eligible(schema, provider) and fit_one_request([*chosen.values(), schema], provider):
            chosen[tool.name] = schema
    return set(chosen)


def _enforceable(schema: Json, provider: StrictProvider) -> JsonObject:
    """A copy without the keywords that the provider would refuse. Realm still checks those."""
    copy = as_object_schema(schema)
    for _, node in list(walk(copy)):
        if "oneOf" in node and not node.keys() & {"type", "anyOf"}:
            node["anyOf"] = node["oneOf"]
        if node.get("format") not in _FORMATS[provider]:
            node.pop("format", None)
        for keyword in [key for key in node if key in _UNSENT[provider] or key not in KEYWORDS]:
            del node[keyword]
        if "object" in node.get("type", ()):
            node.setdefault("additionalProperties", False)
            node.setdefault("properties", {})
            node.setdefault("required", [])
    return copy
