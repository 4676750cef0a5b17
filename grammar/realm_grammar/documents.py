"""The shape of a workflow file. The descriptions are shown to authors."""

import re
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    SkipValidation,
)

from realm_grammar.values import Json


def whole_if_possible(value: Json) -> Json:
    """In JSON, 1.0 and 1 are the same number."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _without(characters: str, rule: str) -> AfterValidator:
    pattern = re.compile(characters)

    def check(text: str) -> str:
        if pattern.search(text):
            raise ValueError(rule)
        return text

    return AfterValidator(check)


def _read_separately(model: type[BaseModel]) -> GetPydanticSchema:
    """Describes the value as `model` to editors, but lets it pass, so one fault spoils one part."""
    return GetPydanticSchema(lambda _, handler: handler(Annotated[model, SkipValidation]))


Count = Annotated[int, Field(ge=1, le=2**31 - 1), BeforeValidator(whole_if_possible)]
Filled = Annotated[str, Field(min_length=1)]
_NO_NUL = _without("\0", "must not hold a NUL character")
Argument = Annotated[str, _NO_NUL]
VariableName = Annotated[Filled, _without("[=\0]", "must be a name with no '=' or NUL in it")]


class DocumentModel(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, defer_build=True)


class ServerDocument(DocumentModel):
    id: Annotated[Filled, _without(":", "must not hold ':'")] = Field(
        description="The name that steps use for this server."
    )
    transport: Literal["stdio"] = Field(description="With 'stdio', Realm starts the program.")
    command: Annotated[Filled, _NO_NUL] = Field(description="The program to start.")
    args: list[Argument] = Field(default_factory=list, description="The program's arguments.")
    env: dict[VariableName, Argument] = Field(
        default_factory=dict, description="Its variables. ${NAME} is filled in when it starts."
    )


class StepDocument(DocumentModel):
    description: str = Field(description="It says what the step is for.")
    execution: Literal["agent", "auto", "guard", "finalizer"] = Field(
        description="A model or a person answers an 'agent' step; Realm runs an 'auto' step."
    )
    depends_on: list[str] = Field(default_factory=list, description="The steps to wait for.")
    prompt: str | None = Field(default=None, description="The request, as a template.")
    instructions: str | None = Field(default=None, description="Plain text sent with the prompt.")
    input_schema: Any = Field(default=None, description="The JSON Schema of the step's answer.")
    structured_output: Literal["strict"] | None = Field(
        default=None, description="Has the provider hold the answer to its schema."
    )
    llm_timeout_seconds: Count | None = Field(
        default=None, description="The longest that one model request may take."
    )
    tools: list[str] = Field(default_factory=list, description="Its tools, each as server:tool.")
    max_tool_calls: Count | None = Field(default=None, description="The most tool calls it makes.")
    tool_timeout: Count | None = Field(default=None, description="Seconds allowed per tool call.")


class ProtocolDocument(DocumentModel):
    quick_start: str | None = Field(default=None, description="Replaces the opening instruction.")
    rules: list[str] | None = Field(default=None, description="Replaces the standard rules.")


class CreatedMetadata(DocumentModel):
    name: str | None = None
    description: str | None = None
    task_description: str | None = None
    model: str | None = None
    agent: str | None = None


class WorkflowDocument(DocumentModel):
    id: str = Field(description="The workflow is registered and started under this name.")
    name: str = Field(description="The title that people see.")
    version: float = Field(description="A number of your choice, such as 1.")
    description: str | None = Field(default=None, description="What the workflow does.")
    params_schema: Any = Field(default=None, description="The JSON Schema of a run's params.")
    protocol: ProtocolDocument | None = Field(default=None, description="What assistants are told.")
    mcp_servers: list[Annotated[Any, _read_separately(ServerDocument)]] = Field(
        default_factory=list, description="The tool servers that steps may use."
    )
    steps: dict[str, Annotated[Any, _read_separately(StepDocument)]] = Field(
        min_length=1, description="It maps each step's name to the step."
    )
