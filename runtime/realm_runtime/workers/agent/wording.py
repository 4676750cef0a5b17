"""Everything that Realm itself says to a model."""

from collections.abc import Sequence

from realm_compiler.plan import Step
from realm_grammar.values import compact
from realm_runtime.redaction import Redactor
from realm_runtime.tools.spec import ToolSpec

LIMIT_REACHED = (
    "You have reached the maximum number of tool calls. Produce your final JSON answer now using "
    "only what you have already gathered. No further tool calls will be executed."
)
CALL_OVER_LIMIT = "This call was not made: the step's limit on tool calls was reached."
CALL_INTERRUPTED = (
    "This call was interrupted before its result was recorded. It is possibly done: "
    "it may or may not have taken effect, so check before you repeat it."
)
CALL_NOT_KEPT = "This call was not made, because the step was interrupted. Ask for it again."
ANSWER_NOT_KEPT = "Your answer was lost, because the step was interrupted. Send it again."
ANSWER_NOT_ALONE = (
    "This answer was not taken, because it came together with other calls. "
    "Read their results, then send your answer by itself."
)
NO_ANSWER = "Your reply held no JSON object. Reply now with your answer as one JSON object."
BAD_ARGUMENTS = "The arguments were not a JSON object, so the tool was not called."


def system_text(step: Step, profile: str | None, redactor: Redactor) -> str:
    parts = [redactor.text(profile)] if profile else []
    parts += [
        "You are doing one step of a workflow. "
        "When you have the answer, reply with exactly one JSON object and nothing else."
    ]
    if step.instructions:
        parts.append(redactor.text(step.instructions))
    for schema in (step.input_schema, step.output_schema):
        if schema is not None:
            parts.append(f"The answer must fit this JSON Schema:\n{compact(schema)}")
    return "\n\n".join(parts)


def refused(reasons: str) -> str:
    return f"Your answer was refused.\n{reasons}\nSend the whole answer again, corrected."


def unlisted_tool(name: str, tools: Sequence[ToolSpec]) -> str:
    offered = ", ".join(tool.name for tool in tools) or "none"
    return f"'{name}' is not one of this step's tools, so it was not called. Its tools: {offered}."
