"""The shape of a step. The descriptions are shown to authors."""

from typing import Annotated, Any, Literal

from pydantic import Field

from realm_grammar.documents.base import (
    Amount,
    Count,
    DocumentModel,
    Filled,
    Schema,
    about,
    read_separately,
)
from realm_grammar.limits import MAX_ROUNDS
from realm_grammar.vocabulary import Kind, Outcome, ServiceMethod, TriggerRule

Conditions = str | Annotated[list[str], Field(min_length=1)]


class RetryDocument(DocumentModel):
    max_attempts: Count | None = about("How many tries, the first included.")
    backoff: Literal["fixed", "linear", "exponential"] | None = about("How the wait grows.")
    base_delay_ms: Amount | None = about("The wait after the first failure.")
    max_delay_ms: Amount | None = about("The longest wait.")
    on_timeout: bool | None = about("Also retry a timeout. The step must be idempotent.")
    total_timeout_seconds: Count | None = about("The time for all tries and waits.")


class GateDocument(DocumentModel):
    choices: Annotated[list[Filled], Field(min_length=1)] | None = about("The answers offered.")
    message: str | None = about("The question, as a template.")
    owner: str | None = about("Who should answer. It is not checked.")
    resolution_messages: dict[str, str] | None = about("What to show after each choice.")
    timeout_seconds: Count | None = about("How long the gate stays open.")
    on_expiry: Literal["settle_default", "abort"] | None = about("What happens then.")
    default_choice: str | None = about("The choice that settle_default makes.")
    reminder_seconds: Count | None = about("When a waiting driver reminds of the gate.")
    reminder_max: Count | None = about("How many reminders it gives.")


class ExhaustionDocument(DocumentModel):
    threshold: Count | None = about("The refusal that ends the step.")
    mode: Literal["fail", "default"] | None = about("Fail, or complete with default_output.")
    default_output: Any = about("The output under 'mode: default'.")


class StepDocument(DocumentModel):
    description: str = Field(description="It says what the step is for.")
    execution: Kind = Field(
        description="A model or a person answers an 'agent' step; Realm runs an 'auto' step."
    )
    depends_on: list[str] = about("The steps to wait for.", [])
    trigger_rule: TriggerRule | None = about("How the dependencies must have ended.")
    when: Conditions | None = about("The step is skipped unless all of these hold.")
    preconditions: list[str] | None = about("The step is blocked unless all of these hold.")
    trust: Literal["auto", "human_confirmed", "human_reviewed"] | None = about(
        "With 'human_confirmed', a person answers a gate before the step completes."
    )
    gate: GateDocument | None = about("The gate's settings.")
    retry: RetryDocument | None = about("How a failed call or model request is tried again.")
    prompt: str | None = about("The request, as a template.")
    display: str | None = about("How the step's output is shown, as a template over its fields.")
    instructions: str | None = about("Plain text sent with the prompt.")
    input_schema: Schema = about("The JSON Schema of an agent's answer, or an auto step's input.")
    output_schema: Schema = about("The JSON Schema of the step's output.")
    for_each: Filled | None = about("The path of a list. The step runs once for each element.")
    where: Conditions | None = about("Only the elements for which all of these hold.")
    max_items: Count | None = about("More elements fail the step before any work.")
    on_item_failure: Literal["fail", "continue"] | None = about("If an element fails.")

    model: Filled | None = about("An alias, which --model-alias or realm.yaml binds to a model.")
    agent_profile: Filled | None = about("The profile whose text the agent is given.")
    trace_schema: Schema = about("The JSON Schema of the list of trace entries.")
    trace_validation_mode: Literal["warn", "enforce"] | None = about("If the trace does not fit.")
    validation_exhaustion: ExhaustionDocument | None = about("When answers keep being refused.")
    structured_output: Literal["strict"] | None = about("Has the provider enforce the schema.")
    llm_timeout_seconds: Count | None = about("The longest that one model request may take.")
    tools: list[str] = about("Its tools, each as server:tool.", [])
    max_tool_calls: Count | None = about("The most tool calls that it makes.")
    max_fan_out: Count | None = about("The most calls of start_run and start_run_batch.")
    tool_timeout: Count | None = about("Seconds allowed per tool call.")
    allow_redacted: bool | None = about("Its tools may be sent [REDACTED] or a note of a cut.")

    handler: Filled | None = about("The project's function that does the work.")
    tool: str | None = about("The MCP tool that does the work, as server:tool.")
    uses_service: str | None = about("The service whose adapter does the work.")
    service_method: ServiceMethod | None = about("The adapter's method.")
    operation: Filled | None = about("The adapter's operation. It defaults to the step's name.")
    input_map: dict[str, Any] | None = about(
        "The input: paths, '$literal', '$first' or '$template'."
    )
    config: dict[str, Any] | None = about("Settings passed to the handler or adapter.")
    timeout_seconds: Count | None = about("The time for one try.")
    idempotent: bool | None = about("Running it twice does no harm.")
    on_outcome: Outcome | Annotated[list[Outcome], Field(min_length=1)] | None = about(
        "The endings after which a finalizer runs."
    )

    abort_unless: Conditions | None = about("A guard aborts the run unless all of these hold.")
    abort_message: str | None = about("Why, for the record.")


class RepeatDocument(DocumentModel):
    max: Annotated[int, Field(ge=1, le=MAX_ROUNDS)] = Field(description="It is the most rounds.")
    until: Conditions | None = about("No further round begins once all of these hold.")


class GroupDocument(DocumentModel):
    description: str | None = about("What the group is for.")
    depends_on: list[str] = about("The steps to wait for.", [])
    trigger_rule: TriggerRule | None = about("How the dependencies must have ended.")
    when: Conditions | None = about("The group is skipped unless all of these hold.")
    repeat: RepeatDocument = Field(description="It has 'max' and 'until'.")
    steps: dict[str, Annotated[Any, read_separately("StepDocument")]] = Field(
        min_length=1, description="It maps the name of each step of a round to the step."
    )


class TemplateUseDocument(DocumentModel):
    use_template: str = Field(description="It names an entry of 'templates'.")
    prefix: Filled = Field(description="The steps are named <prefix>_<step>.")
    params: dict[str, str | int | float | bool] = about("The template's params.", {})
