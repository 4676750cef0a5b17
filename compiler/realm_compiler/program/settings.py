"""The blocks of settings within a plan. As in `plan.py`, a default here can never change."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict

from realm_compiler.program.arguments import PARAM
from realm_grammar.values import FrozenDict, Json, JsonObject, freeze

Data = Annotated[Any, AfterValidator(freeze)]
"""This is JSON that the author wrote. Lowering sorts its keys where their order means nothing."""


class PlanPart(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def to_json(self) -> JsonObject:
        """Return the canonical form, with the fields sorted and the defaults left out."""
        fields = ((name, getattr(self, name)) for name in sorted(self.model_fields_set))
        declared = type(self).model_fields
        return {name: _to_json(value) for name, value in fields if value != declared[name].default}


def _to_json(value: object) -> Json:
    if isinstance(value, PlanPart):
        return value.to_json()
    if isinstance(value, tuple):
        return [_to_json(item) for item in value]
    return value


class Sandbox(PlanPart):
    """Its folders are templates."""

    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    network: tuple[str, ...] | bool = False
    memory_mb: int = 4096
    max_processes: int = 512

    @property
    def folders(self) -> tuple[str, ...]:
        return (*self.write, *self.read)


USUAL_SANDBOX = Sandbox(read=(".",))


class OAuthClient(PlanPart):
    """With no `client_id`, Realm registers itself as a client when a person logs in."""

    client_id: str = ""
    client_secret: str = ""
    issuer: str = ""
    scopes: tuple[str, ...] = ()
    redirect_uri: str = ""

    @property
    def needs_login(self) -> bool:
        return bool(self.redirect_uri or not self.client_id)

    @property
    def texts(self) -> dict[str, str]:
        """These keep their `${NAME}` references."""
        return {key: getattr(self, key) for key in ("client_id", "client_secret", "issuer")}


class ToolServer(PlanPart):
    """`env`, `url` and `headers` keep their `${NAME}` references: a plan never holds a secret."""

    id: str
    transport: Literal["stdio", "http"] = "stdio"
    command: str = ""
    args: tuple[str, ...] = ()
    env: Data = FrozenDict()
    cwd: str = ""
    url: str = ""
    headers: Data = FrozenDict()
    labels: Data = FrozenDict()
    sandbox: Sandbox | None = None
    auth: OAuthClient | None = None

    @property
    def folders(self) -> tuple[str, ...]:
        return (self.cwd, *(self.sandbox.folders if self.sandbox else ()))

    @property
    def param_tags(self) -> list[str]:
        texts = (*self.args, *self.env.values(), *self.folders)
        return [tag for text in texts for tag in PARAM.findall(text)]


class Command(PlanPart):
    """All its texts are templates, but for the program's name."""

    argv: tuple[str, ...]
    cwd: str = ""
    env: Data = FrozenDict()
    stdin: str = ""
    ok_exit_codes: tuple[int, ...] = (0,)
    parse: Literal["json", "lines"] | None = None
    protect: tuple[str, ...] = ()

    @property
    def templates(self) -> tuple[str, ...]:
        return (*self.argv[1:], self.cwd, *self.env.values(), self.stdin)


class ToolRule(PlanPart):
    tool: str
    bind: Data = FrozenDict()
    allow: tuple[str, ...] = ()
    ask: str | bool = False
    max_calls: int | None = None

    @property
    def conditions(self) -> tuple[str, ...]:
        return (*self.allow, self.ask) if isinstance(self.ask, str) else self.allow


class Retry(PlanPart):
    max_attempts: int = 1
    backoff: Literal["fixed", "linear", "exponential"] = "fixed"
    base_delay_ms: float = 0
    max_delay_ms: float | None = None
    on_timeout: bool = False
    total_timeout_seconds: int | None = None


class Gate(PlanPart):
    choices: tuple[str, ...] = ("approve", "reject")
    refusals: tuple[str, ...] | None = None
    """This is None if they were not stated, or need not be."""
    before: bool = False
    """It is asked before its step does anything, and not once that has its output."""
    after: bool = False
    """Its author knows that the step may have acted by the time that it is asked."""
    message: str | None = None
    owner: str | None = None
    resolution_messages: Data = FrozenDict()
    timeout_seconds: int | None = None
    on_expiry: Literal["settle_default", "abort"] | None = None
    default_choice: str | None = None
    data_schemas: Data = FrozenDict()
    reminder_seconds: int | None = None
    reminder_max: int = 3

    def refuses(self, choice: str) -> bool:
        return choice == "reject" if self.refusals is None else choice in self.refusals


class Exhaustion(PlanPart):
    threshold: int = 6
    mode: Literal["fail", "default"] = "fail"
    default_output: Data = None


class Round(PlanPart):
    group: str
    number: int
