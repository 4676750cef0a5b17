"""Keys of other workflow tools, and how Realm says the same."""

from dataclasses import dataclass

from realm_grammar.values import Json


@dataclass(frozen=True)
class Counterpart:
    hint: str
    key: str | None = None
    """Realm's key, if it only has another name."""


def _table(*rows: tuple[str, str] | tuple[str, str, str]) -> dict[str, Counterpart]:
    return {key: Counterpart(*rest) for keys, *rest in rows for key in keys.split()}


_ANYWHERE = _table(
    (
        "env environment secrets",
        "Give variables to a tool server or a command in its 'env'; declare secrets in realm.yaml.",
    ),
    (
        "parallel concurrency max_parallel",
        "Steps that do not depend on each other run side by side, up to --concurrency.",
    ),
    (
        "schedule cron",
        "Write \"trigger: {type: schedule, cron: '0 7 * * 1-5'}\" at the top level.",
    ),
    ("runs_on container image", "Steps run where Realm does. Remove it."),
    ("permissions", "A step may call only the 'tools' that it lists. Remove it."),
    (
        "on_error on_failure catch continue_on_error ignore_errors allow_failure",
        "Add a step that depends on the one that may fail, with 'trigger_rule: one_failed'.",
    ),
    ("finally always", "Add a step with 'execution: finalizer' and 'on_outcome: always'."),
    ("top_p provider llm", "A workflow does not choose its model. Name an alias in 'model'."),
    ("temperature effort", "Write it on an agent step, or on an alias in realm.yaml."),
    ("max_tokens", "Write 'max_output_tokens' on an agent step, or on an alias in realm.yaml."),
    ("tags labels metadata author", "Keep notes in a top-level key that starts with 'x-'."),
)
_OF_A_STEP = _ANYWHERE | _table(
    ("if condition only_if run_if", "Write 'when', as in: when: a.verdict == 'pass'", "when"),
    ("sleep delay", "Write 'wait' on an auto step, as in: wait: 10m", "wait"),
    (
        "include import workflow call",
        "Write 'uses' with the file's path, and 'with' for its params.",
    ),
    ("compensate compensation rollback", "Write 'undo', with a call.", "undo"),
    ("unless skip_if", "Write 'when', with 'not' before the condition."),
    ("needs after requires dependencies", "Write 'depends_on', with a list.", "depends_on"),
    ("next then goto", "Name this step in the later step's 'depends_on'."),
    (
        "run script shell bash exec",
        "Write 'command' on an auto step, as a list of words: command: [git, status]",
    ),
    (
        "loop with_items matrix strategy map",
        "Write 'for_each' to run once for each element of a list, or make a 'repeat' group.",
        "for_each",
    ),
    ("while until", "Make a group, with 'repeat: {max: ..., until: ...}' and its own 'steps'."),
    (
        "timeout timeout_minutes",
        "Write 'timeout_seconds' on an auto step or a gate, or 'llm_timeout_seconds' on an agent.",
    ),
    ("retries max_retries attempts", "Write 'retry: {max_attempts: 3}'."),
    ("name title id", "A step's name is its key under 'steps'. Put a title in 'description'."),
    (
        "outputs output schema",
        "A step's output is its answer or result. Describe it as in: returns: {team: string}",
        "returns",
    ),
    ("inputs args arguments params", "Write 'input_map' on an auto step, or use the 'prompt'."),
    (
        "approval requires_approval manual",
        "Write 'confirm: true' to ask before the step, or 'gate: true' to ask after it.",
    ),
    ("system system_prompt", "Write 'instructions', or name an 'agent_profile'."),
    ("reasoning_effort thinking", "Write 'effort', as low, medium or high."),
    ("image images files", "Write 'attachments', with a list."),
    ("on", "Write 'when' for a condition. Only the workflow has a 'trigger'."),
)
_OF_A_WORKFLOW = _ANYWHERE | _table(
    ("on triggers", "Write 'trigger' for a webhook or a schedule."),
    ("jobs tasks stages nodes", "Write 'steps', as a map from name to step.", "steps"),
    ("inputs parameters vars variables", "Write 'params', as in: params: {name: string}", "params"),
    ("timeout timeout_minutes", "Write 'limits: {timeout: ...}' for the whole run."),
    ("defaults", "Put shared keys under an 'x-' key with an anchor, and merge them with '<<'."),
    ("notify notifications", "Write 'notify' in realm.yaml."),
    ("edges", "Give each step its 'depends_on'."),
)
_BY_MODEL = {
    "WorkflowDocument": _OF_A_WORKFLOW,
    "StepDocument": _OF_A_STEP,
    "GroupDocument": _OF_A_STEP,
    "HttpDocument": _table(
        ("params", "Write 'query'.", "query"), ("data", "Write 'json' or 'form'.")
    ),
    "TriggerDocument": {key: _ANYWHERE[key] for key in ("schedule", "cron")},
    "ScheduleDocument": _table(
        ("schedule", "Write 'cron'.", "cron"), ("tz zone", "Write 'timezone'.", "timezone")
    ),
}
_KIND = Counterpart("Write 'execution', as agent, auto, guard or finalizer.", "execution")


def counterpart(model: str, key: str, value: Json) -> Counterpart | None:
    """For a key that the document model of this name does not have."""
    if model == "StepDocument" and key in ("type", "kind") and value != "object":
        return _KIND
    return _BY_MODEL.get(model, {}).get(key.replace("-", "_"))
