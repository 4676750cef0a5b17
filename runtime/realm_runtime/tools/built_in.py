"""The tools that Realm has itself, as a model is offered them."""

from collections.abc import Sequence

from realm_grammar.limits import MAX_QUESTION_CHARS, MAX_SHELL_COMMAND_CHARS
from realm_grammar.values import JsonObject
from realm_grammar.vocabulary import ASK_A_PERSON, EDIT, READ, SHELL
from realm_runtime.tools.aliases import alias_of
from realm_runtime.tools.spec import ToolSpec

_TEXT, _COUNT = {"type": "string"}, {"type": "integer", "minimum": 1}
_PATH = _TEXT | {"minLength": 1, "maxLength": 4096}


def _tool(
    label: str, text: str, required: JsonObject, optional: JsonObject, *, only_reads: bool = False
) -> ToolSpec:
    schema = {
        "type": "object",
        "properties": required | optional,
        "required": list(required),
        "additionalProperties": False,
    }
    return ToolSpec(alias_of(label), label, text, schema, only_reads, only_reads)


_TOOLS: Sequence[ToolSpec] = (
    _tool(
        ASK_A_PERSON,
        "Put one question to a person, and wait for the answer. They see nothing but the "
        "question. Use it only for what you cannot find out or decide yourself.",
        {"question": _TEXT | {"pattern": r"\S", "maxLength": MAX_QUESTION_CHARS}},
        {},
        only_reads=True,
    ),
    _tool(
        SHELL,
        "Run a shell command, and get its exit code and the end of its output. Each call starts "
        "afresh: its folder, variables, processes, /tmp and home folder are not kept.",
        {"command": _TEXT | {"pattern": r"\S", "maxLength": MAX_SHELL_COMMAND_CHARS}},
        {"timeout_seconds": _COUNT},
    ),
    _tool(
        READ,
        "Read a text file, or list a folder. Lines count from 1. A long file comes in parts.",
        {"path": _PATH},
        {"start_line": _COUNT, "end_line": _COUNT},
        only_reads=True,
    ),
    _tool(
        EDIT,
        "Replace `old` with `new` in a file. `old` must occur exactly once, with its blanks, "
        "unless `all` is set. With an empty `old`, it creates the file.",
        {"path": _PATH, "old": _TEXT, "new": _TEXT},
        {"all": {"type": "boolean"}},
    ),
)
BUILT_IN = {tool.label: tool for tool in _TOOLS}
