"""These models give the shape of a written step. Their descriptions are shown to authors."""

import builtins
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema

from realm_grammar.documents.base import (
    Amount,
    Argument,
    Count,
    DocumentModel,
    Duration,
    EventName,
    Fields,
    FilePath,
    Filled,
    Name,
    Schema,
    Temperature,
    Tolerance,
    VariableName,
    about,
    read_separately,
)
from realm_grammar.documents.data import Delimiter, Encoding, Format, HttpDocument, WriteDocument
from realm_grammar.documents.sandbox import Patterns, Sandboxed
from realm_grammar.limits import MAX_ARGUMENTS, MAX_ATTACHMENTS, MAX_ROUNDS
from realm_grammar.values import Json
from realm_grammar.vocabulary import Effort, Kind, Outcome, ServiceMethod, TriggerRule

AUTO, AGENT, GUARD, FINALIZER = ("auto",), ("agent",), ("guard",), ("finalizer",)
CALLERS = AUTO + FINALIZER
KINDS = AUTO + AGENT + GUARD + FINALIZER
DATA_KEYS = ("read", "list", "write", "http")
CALL_KEYS = ("uses_service", "handler", "tool", "command", *DATA_KEYS)
"""Each of these keys names what a step calls. A step has at most one of them."""
ACTION_KEYS = (*CALL_KEYS, "output_map", "wait", "wait_for")
Listed = Filled | Annotated[list[Json], Field(min_length=1)]
Conditions = str | Annotated[list[str], Field(min_length=1)]
_ONCE_BY = "An element's key, such as item.id. Those that another run has taken are left out."
_MAX_FAILURES = "Under 'continue', more failed elements fail it: a count, or a share such as 10%."


class RetryDocument(DocumentModel):
    max_attempts: Count | None = about("How many tries, the first included. Usually 1.")
    backoff: Literal["fixed", "linear", "exponential"] | None = about(
        "How the wait grows. Usually fixed."
    )
    base_delay_ms: Amount | None = about("The wait after the first failure. Usually 0.")
    max_delay_ms: Amount | None = about("The longest wait.")
    on_timeout: bool | None = about("Also retry a timeout. The step must be idempotent.")
    total_timeout_seconds: Count | None = about("The time for all tries and waits.")


class GateDocument(DocumentModel):
    choices: Annotated[list[Filled], Field(min_length=1)] | None = about(
        "The answers offered. Usually approve and reject."
    )
    refusals: list[Filled] | None = about("The choices that stop what follows. Usually [reject].")
    message: str | None = about("The question, as a template.")
    owner: str | None = about("Who should answer. It is not checked.")
    resolution_messages: dict[str, str] | None = about("What to show after each choice.")
    timeout_seconds: Count | None = about("How long the gate stays open.")
    on_expiry: Literal["settle_default", "abort"] | None = about("What happens then.")
    default_choice: str | None = about("The choice that settle_default makes.")
    data_schemas: dict[str, Schema] | None = about(
        "For a choice: its form, as fields or as a JSON Schema."
    )
    reminder_seconds: Count | None = about("The time between reminders of the gate.")
    reminder_max: Count | None = about("The most reminders. Usually 3.")


class ReviewDocument(GateDocument):
    after: bool | None = about("The step may act before the question is asked.")


def _as_settings(written: Json) -> Json:
    if isinstance(written, str):
        return {"message": written}
    if not (written is True or isinstance(written, dict)):
        raise ValueError("must be true, a question or a map of settings. For no gate, leave it out")
    return {} if written is True else written


def _short_forms(model: type[GateDocument]) -> BeforeValidator:
    return BeforeValidator(_as_settings, json_schema_input_type=model | str | Literal[True])


class ExhaustionDocument(DocumentModel):
    threshold: Count | None = about("The refusal that ends the step. Usually the sixth.")
    mode: Literal["fail", "default"] | None = about("Fail, or complete with default_output.")
    default_output: Any = about("The output under 'mode: default'.")


class ToolRuleDocument(DocumentModel):
    tool: str = Field(description="It is written as server:tool.")
    bind: dict[str, Any] = about("Arguments that the model cannot choose, as an input_map.", {})
    allow: Conditions | None = about("A call is refused unless all of these hold of its `args`.")
    ask: str | bool | None = about("A call waits for a person unless this is false.")
    max_calls: Count | None = about("The most calls of this tool.")


Word = Annotated[Argument, WithJsonSchema({"type": ["string", "number", "boolean"]})]
Argv = Annotated[list[Word], Field(min_length=1, max_length=MAX_ARGUMENTS)]


class ProgramDocument(DocumentModel):
    argv: Argv = Field(description="It lists the program and its arguments, which are templates.")
    cwd: FilePath | None = about("Its folder, relative to the workflow. A template.")
    env: dict[VariableName, Word] = about("Its variables: templates, with ${NAME} filled in.", {})
    ok_exit_codes: Annotated[list[Annotated[int, Field(ge=0, le=255)]], Field(min_length=1)] = (
        about("The exit codes that mean success.", [0])
    )


class CheckDocument(ProgramDocument):
    protect: Patterns = about("Files that must stay as they were, as patterns in a .gitignore.", [])


class CommandDocument(ProgramDocument):
    stdin: str | None = about("What it reads, as a template.")
    parse: Literal["json", "lines"] | None = about("Its stdout is also given as `data`, read so.")


_EventKey = Annotated[
    Filled,
    BeforeValidator(
        lambda it: str(it) if type(it) is int else it, json_schema_input_type=str | int
    ),
]


class WaitForDocument(DocumentModel):
    event: EventName = Field(description="It names the event.")
    key: _EventKey = Field(description="It tells this run's event from others. A template.")
    timeout: Duration | None = about("Such as 10m or 3d. The step then fails.")


@dataclass(frozen=True)
class KeyUse:
    """Says which kinds of step use a key. A kind that neither uses nor ignores it refuses it."""

    used_by: tuple[str, ...] = KINDS
    ignored_by: tuple[str, ...] = ()
    needs: str | None = None
    """This names the key without which this one has no effect."""


def _key(
    used_by: tuple[str, ...], text: str, default: Any = None, written: str | None = None, **use: Any
) -> Any:
    field = about(text, default, written)
    field.metadata.append(KeyUse(used_by, **use))
    return field


_prompt_key = partial(_key, AUTO + AGENT, ignored_by=GUARD + FINALIZER)
_element_key = partial(_key, AUTO + AGENT, needs="for_each")
_limit_key = partial(_key, AGENT, ignored_by=AUTO + GUARD + FINALIZER)
_read_key = partial(_key, CALLERS, needs="read")
_service_key = partial(_key, CALLERS, ignored_by=AGENT, needs="uses_service")


class StepDocument(DocumentModel):
    description: str = about("What the step is for. An agent with no prompt is asked this.", "")
    execution: Kind = about(
        "A model answers an 'agent' step; Realm runs an 'auto' step. Other keys imply it.",
        "agent",
    )
    depends_on: builtins.list[str] = _key(
        AUTO + AGENT + GUARD, "Steps to wait for, besides those that it reads.", []
    )
    trigger_rule: TriggerRule | None = _key(AUTO + AGENT, "How the dependencies must have ended.")
    recovers: bool | None = _key(AUTO + AGENT, "Completing it makes good the failures before it.")
    when: Conditions | None = _key(
        AUTO + AGENT + GUARD, "The step is skipped unless all of these hold."
    )
    preconditions: builtins.list[str] | None = _key(
        AUTO + AGENT, "The step is blocked unless all of these hold.", ignored_by=FINALIZER
    )
    trust: Literal["auto", "human_confirmed", "human_reviewed"] | None = _key(
        AUTO + AGENT, "'human_confirmed' is another way to write 'gate: true'."
    )
    gate: Annotated[ReviewDocument, _short_forms(ReviewDocument)] | None = _key(
        AUTO + AGENT, "A person answers once the step has its output: a question, or settings."
    )
    confirm: Annotated[GateDocument, _short_forms(GateDocument)] | None = _key(
        AUTO + AGENT, "A person answers before the step does anything: a question, or settings."
    )
    retry: RetryDocument | None = _key(
        CALLERS + AGENT, "How a failed call or model request is tried again.", ignored_by=GUARD
    )
    prompt: str | None = _prompt_key("The request, as a template.")
    prompt_file: FilePath | None = _prompt_key("A file with the prompt, relative to the workflow.")
    display: str | None = _prompt_key(
        "How the step's output is shown, as a template over its fields."
    )
    instructions: str | None = _prompt_key("Plain text sent with the prompt.")
    input_schema: Schema = _key(
        AUTO + AGENT,
        "The JSON Schema of an agent's answer, or an auto step's input.",
        ignored_by=FINALIZER,
    )
    output_schema: Schema = _key(AUTO + AGENT, "The JSON Schema of the step's output.")
    returns: Fields | None = _key(
        AUTO + AGENT, "The fields of its output, such as {team: billing | tech, urgent: boolean}."
    )
    for_each: Listed | None = _key(
        AUTO + AGENT,
        "A list, or an expression that gives one. The step runs once for each element.",
    )
    item_name: Name | None = _key(AUTO + AGENT, "A further name for `item`.", written="as")
    where: Conditions | None = _element_key("Only the elements for which all of these hold.")
    once_by: Filled | None = _element_key(_ONCE_BY)
    max_items: Count | None = _element_key(
        "More elements fail the step before any work. Usually 100."
    )
    on_item_failure: Literal["fail", "continue"] | None = _element_key(
        "If an element fails. Usually fail."
    )
    max_failures: Tolerance | None = _element_key(_MAX_FAILURES)

    model: Filled | None = _key(
        AGENT, "An alias, which --model-alias or realm.yaml binds to a model."
    )
    agent_profile: Filled | None = _key(AGENT, "The profile whose text the agent is given.")
    trace_schema: Schema = _key(AGENT, "The JSON Schema of the list of trace entries.")
    trace_validation_mode: Literal["warn", "enforce"] | None = _key(
        AGENT, "If the trace does not fit. Usually warn.", needs="trace_schema"
    )
    validation_exhaustion: ExhaustionDocument | None = _key(
        AGENT, "When answers keep being refused."
    )
    structured_output: Literal["strict"] | None = _key(
        AGENT, "Has the provider enforce the schema."
    )
    temperature: Temperature | None = _key(AGENT, "How much the model's words may vary.")
    effort: Effort | None = _key(AGENT, "How hard the model thinks.")
    max_output_tokens: Count | None = _key(AGENT, "The longest reply, thinking included.")
    attachments: Annotated[builtins.list[Any], Field(max_length=MAX_ATTACHMENTS)] | None = _key(
        AGENT, "Images, PDFs or text files for the model, each written as in an input_map."
    )
    llm_timeout_seconds: Count | None = _key(AGENT, "The longest that one model request may take.")
    check: Argv | CheckDocument | None = _key(
        AGENT, "A command that gets the answer on stdin. If it fails, the answer is refused."
    )
    tools: builtins.list[str | ToolRuleDocument] = _key(
        AGENT, "Its tools, each as server:tool or with rules.", []
    )
    max_tool_calls: Count | None = _limit_key("The most tool calls that it makes. Usually 20.")
    max_fan_out: Count | None = _limit_key("The most calls of start_run and start_run_batch.")
    tool_timeout: Count | None = _key(AGENT, "Seconds for one tool call. Usually 30.")
    allow_redacted: bool | None = _key(KINDS, "It may send or test [REDACTED], or a note of a cut.")

    handler: Filled | None = _key(
        CALLERS, "The project's function that does the work.", ignored_by=AGENT
    )
    tool: str | None = _key(CALLERS, "The MCP tool that does the work, as server:tool.")
    command: Argv | CommandDocument | None = _key(
        CALLERS, "The program that does the work, and its arguments. There is no shell."
    )
    sandbox: Sandboxed | None = _key(
        CALLERS + AGENT, "All that its command, its check and its 'sandbox:' tools can touch."
    )
    uses_service: str | None = _key(
        CALLERS, "The service whose adapter does the work.", ignored_by=AGENT
    )
    service_method: ServiceMethod | None = _service_key("The adapter's method.")
    operation: Filled | None = _service_key(
        "The adapter's operation. It defaults to the step's name."
    )
    input_map: dict[str, Any] | None = _key(
        CALLERS, "The input: expressions, templates, fixed values, '$literal' or '$first'."
    )
    output_map: dict[str, Any] | None = _key(AUTO, "The output, written as an input_map.")
    wait: Duration | None = _key(AUTO, "How long the step waits, such as 90s, 10m, 2h or 1d.")
    wait_for: WaitForDocument | None = _key(AUTO, "An event to wait for. It gives its `data`.")
    undo: Annotated[Any, read_separately("StepDocument")] = _key(
        AUTO + AGENT, "A call that takes back its effect if the run fails or is aborted."
    )
    config: dict[str, Any] | None = _key(
        CALLERS, "Settings passed to the handler or adapter.", ignored_by=AGENT + GUARD
    )
    timeout_seconds: Count | None = _key(
        CALLERS, "The time for one try or check. Usually 3600; 600 for files and requests."
    )
    idempotent: bool | None = _key(CALLERS, "Running it twice does no harm.")
    on_outcome: Outcome | Annotated[builtins.list[Outcome], Field(min_length=1)] | None = _key(
        FINALIZER, "The endings after which a finalizer runs."
    )

    abort_unless: Conditions | None = _key(
        GUARD, "A guard aborts the run unless all of these hold."
    )
    abort_message: str | None = _key(GUARD, "Why, for the record.")

    read: FilePath | None = _key(CALLERS, "A file to read. It gives `data`, `text` and `path`.")
    columns: Fields | None = _read_key("A table's columns and their types, written as 'returns'.")
    format: Format | None = _read_key("The file's format, if its ending does not say.")
    delimiter: Delimiter | None = _read_key("What separates the cells, if that is not clear.")
    decimal: Literal[".", ","] | None = _read_key("The decimal mark, if that is not clear.")
    date_format: Filled | None = _read_key("How dates are written, such as '%d/%m/%Y'.")
    sheet: Filled | None = _read_key("The sheet of a workbook that has several.")
    encoding: Encoding | None = _key(
        CALLERS + AGENT, "That of the file to read, or of attachments."
    )
    write: WriteDocument | None = _key(CALLERS, "A file to write: its 'path' and 'content'.")
    http: Filled | HttpDocument | None = _key(
        CALLERS, "A request, or only its URL. It gives `status`, `data` and, with 'pages', `items`."
    )
    # It hides Python's own `list` in this class, and from Python 3.14 on even in the lines above.
    list: FilePath | None = _key(CALLERS, "A pattern such as inbox/*.pdf. It gives the `paths`.")


STEP_KEYS = {
    field.alias or key: next((use for use in field.metadata if isinstance(use, KeyUse)), KeyUse())
    for key, field in StepDocument.model_fields.items()
}


class RepeatDocument(DocumentModel):
    max: Annotated[int, Field(ge=1, le=MAX_ROUNDS)] = Field(description="It is the most rounds.")
    until: Conditions | None = about("No further round begins once all of these hold.")


class ScopeDocument(DocumentModel):
    """A group and a used workflow have these keys in common."""

    description: str | None = about("What it is for.")
    depends_on: list[str] = about("Steps to wait for, besides those that it reads.", [])
    trigger_rule: TriggerRule | None = about("How the dependencies must have ended.")
    recovers: bool | None = about("Completing one of its steps makes good the failures before it.")
    when: Conditions | None = about("It is skipped unless all of these hold.")
    for_each: Listed | None = about(
        "A list, or an expression that gives one. It runs once for each element."
    )
    item_name: Name | None = about("A further name for `item`.", written="as")
    where: Conditions | None = about("Only the elements for which all of these hold.")
    once_by: Filled | None = about(_ONCE_BY)
    max_items: Count | None = about("More elements fail it before any work. Usually 100.")
    on_item_failure: Literal["fail", "continue"] | None = about(
        "If an element fails. Usually fail."
    )
    max_failures: Tolerance | None = about(_MAX_FAILURES)
    allow_redacted: bool | None = about("Its own conditions and maps may test [REDACTED].")


class GroupDocument(ScopeDocument):
    repeat: RepeatDocument | None = about("It has 'max' and 'until'.")
    let: dict[Name, Any] = about("Names for its steps to read, written as an input_map.", {})
    steps: dict[
        str, Annotated[Any, read_separately("StepDocument", "GroupDocument", "UsesDocument")]
    ] = Field(min_length=1, description="It maps the name of each of its steps to the step.")
    outputs: dict[str, Any] | None = about("Its output, written as an input_map.")


class UsesDocument(ScopeDocument):
    uses: FilePath = Field(description="It is a workflow file or its folder, relative to this one.")
    given: dict[str, Any] = about("That workflow's params, written as an input_map.", {}, "with")


class TemplateUseDocument(DocumentModel):
    use_template: str = Field(description="It names an entry of 'templates'.")
    prefix: Filled = Field(description="The steps are named <prefix>_<step>.")
    params: dict[str, str | int | float | bool] = about("The template's params.", {})
