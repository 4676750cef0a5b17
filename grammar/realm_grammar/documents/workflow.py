"""The shape of a workflow file's top level and shared blocks."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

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
    HeaderName,
    Schema,
    VariableName,
    about,
    read_separately,
    without,
)
from realm_grammar.documents.sandbox import Sandboxed
from realm_grammar.values import Json


class ClientDocument(DocumentModel):
    client_id: Filled | None = about("The OAuth client. ${NAME} is filled in.")
    client_secret: Filled | None = about("Its secret, written as ${NAME}.")
    issuer: Filled | None = about("Its authorization server, if not the one that the server names.")
    scopes: list[Filled] | None = about("What to ask for, if not what the server suggests.")
    redirect_uri: Filled | None = about("With this, a person logs in through the client.")


def _as_client(written: Json) -> Json:
    if written != "oauth" and not isinstance(written, dict):
        raise ValueError("must be 'oauth', or a map with 'client_id' and 'client_secret'")
    return {} if written == "oauth" else written


class ServerDocument(DocumentModel):
    id: Annotated[Filled, without(":", "must not hold ':'")] = Field(
        description="The name that steps use for this server."
    )
    transport: Literal["stdio", "http"] = about(
        "It is 'stdio' for a 'command' and 'http' for a 'url', and may be left out.",
        "stdio",
    )
    command: FilePath | None = about("The program to start.")
    args: list[Argument] = about("Its arguments. ${NAME} and {{ params.… }} are filled in.", [])
    env: dict[VariableName, Argument] = about("Its variables, filled in alike.", {})
    cwd: FilePath | None = about("Its folder, relative to the workflow, filled in alike.")
    sandbox: Sandboxed | None = about("All that its program can touch.")
    labels: dict[str, list[Literal["untrusted", "effect"]]] = about(
        "For --audit: whether each tool gives untrusted text, and whether it has an effect.", {}
    )
    url: Filled | None = about("The server's address. ${NAME} is filled in.")
    headers: dict[HeaderName, str] = about("Sent with each request. ${NAME} is filled in.", {})
    auth: (
        Annotated[
            ClientDocument,
            BeforeValidator(_as_client, json_schema_input_type=ClientDocument | Literal["oauth"]),
        ]
        | None
    ) = about("It is 'oauth' for 'realm login', or a client's credentials.")


class RateLimitDocument(DocumentModel):
    requests_per_second: Annotated[float, Field(gt=0)] | None = about("Further calls wait.")
    burst: Amount | None = about("How many calls may go at once. It defaults to the rate.")
    fallback_retry_seconds: Amount | None = about("The wait after a 429 that names none.")
    min_retry_seconds: Amount | None = about("The shortest wait after a 429.")
    max_retry_seconds: Amount | None = about("A 429 that asks for longer fails the step.")


class ServiceDocument(DocumentModel):
    adapter: Filled = Field(description="It names 'filesystem', or an adapter of the project.")
    trust: Literal["engine_delivered", "engine_managed", "agent_provided"] | None = about(
        "A label that is passed to the adapter."
    )
    rate_limit: RateLimitDocument | None = about("Limits on calls from one process.")


class TemplateParamDocument(DocumentModel):
    required: bool = about("Every use must give it.", False)
    default: str | int | float | bool | None = about("Its value otherwise.")


class TemplateDocument(DocumentModel):
    description: str | None = about("What the template is for.")
    params: dict[str, TemplateParamDocument | None] = about("Each is used as {{ name }}.", {})
    steps: dict[str, Any] = Field(min_length=1, description="It maps each step's name to the step.")


class ContextSourceDocument(DocumentModel):
    path: FilePath = Field(description="The file, relative to the workflow.")


class ContextDocument(DocumentModel):
    source: ContextSourceDocument = Field(description="It has the file's 'path'.")
    description: str | None = about("What the file holds.")


class ProtocolDocument(DocumentModel):
    quick_start: str | None = about("Replaces the opening instruction.")
    rules: list[str] | None = about("Replaces the standard rules.")


class LimitsDocument(DocumentModel):
    max_cost: Annotated[float, Field(gt=0, le=1e6)] | None = about("In US dollars.")
    max_tokens: Count | None = about("Input and output together.")
    timeout: Duration | None = about("Such as 30m or 2d, waits included. The run then fails.")


class CreatedMetadata(DocumentModel):
    name: str | None = None
    description: str | None = None
    task_description: str | None = None
    model: str | None = None
    agent: str | None = None


class WorkflowDocument(DocumentModel):
    id: str = about("Its name in the store. By default the file's, or the folder's.", "")
    name: str = about("The title that people see. By default the id.", "")
    version: float = about("A number of your choice.", 1)
    description: str | None = about("What the workflow does.")
    params: Fields | None = about("A run's params, such as {ticket: string, tone: string = calm}.")
    params_schema: Schema = about("The JSON Schema of a run's params.")
    outputs: dict[str, Any] | None = about("The run's result, written as an input_map.")
    limits: LimitsDocument | None = about("What one run may spend, and how long it may take.")
    protocol: ProtocolDocument | None = about("What assistants are told.")
    extensions: FilePath | list[FilePath] = about("Python files with handlers and adapters.", [])
    profiles_dir: FilePath = about("The folder of agent profiles.", "profiles")
    context_wrapper: Literal["xml", "brackets", "none"] = about("Marks a context file.", "xml")
    trigger: Annotated[Any, read_separately("TriggerDocument", "ScheduleDocument")] = about(
        "The webhook or the schedule by which `realm listen` starts runs."
    )
    events: dict[EventName, Annotated[Any, read_separately("EventDocument")]] = about(
        "The webhook of each event that steps wait for.", {}
    )
    mcp_servers: list[Annotated[Any, read_separately("ServerDocument")]] = about(
        "The tool servers that steps may use.", []
    )
    services: dict[str, Annotated[Any, read_separately("ServiceDocument")]] = about(
        "The outside services that auto steps may call.", {}
    )
    templates: dict[str, Annotated[Any, read_separately("TemplateDocument")]] = about(
        "Groups of steps that 'use_template' copies.", {}
    )
    workflow_context: dict[str, Annotated[Any, read_separately("ContextDocument")]] = about(
        "Files that prompts may include.", {}
    )
    steps: dict[
        str,
        Annotated[
            Any,
            read_separately("StepDocument", "TemplateUseDocument", "GroupDocument", "UsesDocument"),
        ],
    ] = Field(min_length=1, description="It maps each step's name to the step.")


WORKFLOW_KEYS = tuple(WorkflowDocument.model_fields)
