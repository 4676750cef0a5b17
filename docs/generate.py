"""Writes the reference pages that are made from the code. A test fails when one is out of date."""

from collections.abc import Iterator
from pathlib import Path

import typer
from typer.core import TyperCommand, TyperGroup

from realm.cli.app import app_for
from realm.cli.commands.explain import runtime_explanations
from realm.mcp.toolbox import TOOLS, describe
from realm.text.plain import printable
from realm_compiler.explanations import explanation
from realm_grammar.codes import Code
from realm_grammar.documents.schema import file_schema
from realm_grammar.values import JsonObject
from realm_runtime import codes

CHECKOUT = Path(__file__).parents[1]
_NOTICE = "<!-- Made by docs/generate.py. Run `make docs` after changing its sources. -->"


def _argument_rows(schema: JsonObject, prefix: str = "") -> Iterator[str]:
    for name, field in schema.get("properties", {}).items():
        meaning = "The run's id." if name == "run_id" else field.get("description")
        if meaning is None:  # Another tool describes it.
            continue
        kind = ", ".join(f"`{value}`" for value in field.get("enum", ())) or field["type"]
        required = "yes" if name in schema["required"] else ""
        yield f"| `{prefix}{name}` | {kind} | {required} | {meaning} |"
        yield from _argument_rows(field, f"{prefix}{name}.")
        yield from _argument_rows(field.get("items", {}), f"{prefix}{name}[].")


def mcp_tools() -> Iterator[str]:
    yield (
        "# MCP tools\n\n[Assistants](../guides/assistants.md) explains the set-up, and "
        "[Formats](formats.md#mcp-replies) the replies."
    )
    for tool in TOOLS.values():
        described = describe(tool)
        effect = " Read-only." if tool.read_only else " Destructive." if tool.destructive else ""
        needs = " Only under `--step-tools`." * (tool.needs == "step_tools")
        yield f"\n## `{described.name}`\n\n{described.description}{effect}{needs}"
        if rows := list(_argument_rows(tool.schema)):
            yield "\n| Argument | Type | Required | Meaning |\n|---|---|---|---|"
            yield from rows


def diagnostics() -> Iterator[str]:
    yield (
        "# Diagnostics\n\nEvery code that `realm validate` reports. `realm explain CODE` prints "
        "the same entry.\nAn error refuses the file. A warning fails only under `--strict`, and\n"
        "`# realm: ignore[CODE]` silences it on its line, or on the line of its key.\n"
    )
    explained = {code: explanation(code) for code in sorted(Code)}
    yield "| Code | Meaning |\n|---|---|"
    for code, found in explained.items():
        yield f"| [`{code}`](#{code.lower()}) | {found.summary} |"
    for code, found in explained.items():
        yield f"\n## {code}\n\n{found.about}"
        for heading, language, text in found.sections():
            yield f"\n{heading}:\n\n```{language}\n{printable(text.rstrip())}\n```"


_CLASSES = {
    codes.Is.CALLERS: "What was sent is at fault, and can be sent again corrected.",
    codes.Is.RETRYABLE: "The store or Temporal is away for now.",
    codes.Is.TOO_SOON: "The same call may pass in a moment.",
    codes.Is.OUT_OF_TURN: "The step is not ready for this.",
    codes.Is.OUTAGE: "A service must be repaired first.",
    codes.Is.FINAL: "No other call would do better.",
    codes.Is.INCURABLE: "The run's own data is at fault, so a resume fails alike.",
    codes.Is.OVERTAKEN: "The work has ended, or is no longer this process's.",
    codes.Is.CONTESTED: "Another process is at work.",
    codes.Is.OBSTACLE: "It holds a step up.",
    codes.Is.OF_TOOLS: "It concerns a tool server.",
    codes.Is.NOT_FOUND: "What was named does not exist.",
    codes.Is.CONFLICT: "The run has moved on from what the call expects.",
    codes.Is.DAMAGED: "Stored data cannot be read.",
}


def _class_names(classes: codes.Is) -> str:
    return ", ".join(str(each.name).lower().replace("_", " ") for each in classes)


def runtime_codes() -> Iterator[str]:
    yield (
        "# Run-time codes\n\nEvery code but the compiler's, which are in "
        "[Diagnostics](diagnostics.md). `realm explain CODE`\nprints the same entry. "
        "A handler or an adapter may also raise codes of its own.\n\n"
        "| Code | Class | Meaning, and the way out |\n|---|---|---|"
    )
    explained = runtime_explanations()
    for code in codes.Code:
        yield f"| `{code}` | {_class_names(code.classes)} | {_cell(explained[code])} |"
    yield "\n## Classes\n\nA code's class decides what Realm retries and what it advises.\n"
    yield "| Class | Meaning |\n|---|---|"
    yield from (f"| {_class_names(each)} | {_CLASSES[each]} |" for each in codes.Is)


_KEYED = {
    "A step": "StepDocument",
    "A group": "GroupDocument",
    "A used workflow": "UsesDocument",
    "`gate` and `confirm`": "ReviewDocument",
    "`retry`": "RetryDocument",
    "`validation_exhaustion`": "ExhaustionDocument",
    "`repeat`": "RepeatDocument",
    "`write`": "WriteDocument",
    "`http`": "HttpDocument",
    "`http.pages`": "PagesDocument",
    "`command`": "CommandDocument",
    "`check`": "CheckDocument",
    "`sandbox`": "SandboxDocument",
    "`wait_for`": "WaitForDocument",
    "An entry of `tools`": "ToolRuleDocument",
    "`limits`": "LimitsDocument",
    "An entry of `mcp_servers`": "ServerDocument",
    "A server's `auth`": "ClientDocument",
    "An entry of `services`": "ServiceDocument",
    "A service's `rate_limit`": "RateLimitDocument",
    "A schedule's `trigger`": "ScheduleDocument",
    "A webhook's `trigger`": "TriggerDocument",
    "An entry of `events`": "EventDocument",
    "A webhook's `auth`": "AuthDocument",
    "A webhook's `filter`": "FilterDocument",
    "A webhook's `dedup`": "DedupDocument",
    "`protocol`": "ProtocolDocument",
    "An entry of `workflow_context`": "ContextDocument",
    "An entry of `templates`": "TemplateDocument",
    "A step with `use_template`": "TemplateUseDocument",
}


def _key_rows(schema: JsonObject) -> Iterator[str]:
    for key, field in schema["properties"].items():
        notes = [field["description"]]
        branches = field.get("anyOf", [field])
        if choices := [choice for branch in branches for choice in branch.get("enum", ())]:
            notes.append(f"One of {', '.join(f'`{choice}`' for choice in choices)}.")
        if key in schema.get("required", ()):
            notes.append("Required.")
        elif field.get("default") and key not in ("execution", "transport"):
            notes.append(f"Default: `{field['default']}`.")
        yield f"| `{key}` | {_cell(' '.join(notes))} |"


def workflow_keys() -> Iterator[str]:
    schema = file_schema()
    yield "# Workflow keys\n\n[The language](language.md) explains how these fit together."
    parts = {title: schema["$defs"][name] for title, name in _KEYED.items()}
    for title, part in {"The file": schema, **parts}.items():
        yield f"\n## {title}\n\n| Key | Meaning |\n|---|---|"
        yield from _key_rows(part)


_CLI_OPENING = """\
# Command line

Every command takes `-h` or `--help`. It exits 0 for success, 1 for a refusal or failure, 2 for a
wrong call and 130 on Ctrl-C. `realm agent --no-wait` exits 3 at a gate.

Every command also takes [`--env-file FILE`](../guides/projects.md#variables), which sets the
file's variables over the shell's. Runs are kept in `REALM_HOME` (`~/.realm`), or in the
database of `REALM_DATABASE_URL`.

`realm --install-completion` sets up Tab completion of commands, flags and choices for the shell
that it is typed in. It takes effect in the next terminal.
"""


def commands(context: typer.Context | None = None) -> Iterator[typer.Context]:
    """A context for each command and group, in the order of `--help`."""
    context = context or typer.Context(typer.main.get_command(app_for()), info_name="realm")
    yield context
    if isinstance(context.command, TyperGroup):
        for name, command in context.command.commands.items():
            yield from commands(typer.Context(command, context, name))


def _cell(text: str) -> str:
    """Outside code, Markdown would take `<name>` for a tag."""
    pieces = " ".join(text.split()).replace("|", "\\|").split("`")
    pieces[::2] = [piece.replace("<", "&lt;") for piece in pieces[::2]]
    return "`".join(pieces)


def _parameter_table(context: typer.Context) -> Iterator[str]:
    own = (parameter for parameter in context.command.params if parameter.name != "env_file")
    records = [parameter.get_help_record(context) for parameter in own]
    if shown := list(filter(None, records)):
        yield "\n| Argument or flag | Meaning |\n|---|---|"
        for name, meaning in shown:
            yield f"| {_cell(f'`{name}`')} | {_cell(meaning)} |"


def cli() -> Iterator[str]:
    root, *others = commands()
    leaves = [context for context in others if isinstance(context.command, TyperCommand)]
    yield f"{_CLI_OPENING}\n| Command | Purpose |\n|---|---|"
    for leaf in leaves:
        name = leaf.command_path
        yield f"| [`{name}`](#{name.replace(' ', '-')}) | {leaf.command.short_help} |"
    for context in (root, *leaves):
        yield f"\n## {context.command_path}\n\n{context.command.help}"
        usage = " ".join([context.command_path, *context.command.collect_usage_pieces(context)])
        yield f"\n```text\nUsage: {usage}\n```"
        yield from _parameter_table(context)


def pages() -> dict[Path, str]:
    makers = {
        "cli.md": cli,
        "mcp-tools.md": mcp_tools,
        "diagnostics.md": diagnostics,
        "codes.md": runtime_codes,
        "workflow-keys.md": workflow_keys,
    }
    return {
        CHECKOUT / "docs" / "reference" / name: "\n".join([_NOTICE, *make()]) + "\n"
        for name, make in makers.items()
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
