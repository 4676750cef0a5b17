"""Tells an assistant's shell from a person's, by the marks that assistants put on their own."""

from collections.abc import Mapping

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code

MARKS = {
    "CLAUDECODE": "Claude Code",
    "CODEX_SESSION_ID": "Codex",
    "CODEX_THREAD_ID": "Codex",
    "CODEX_SANDBOX": "Codex",
    "CURSOR_AGENT": "Cursor",
    "GEMINI_CLI": "Gemini CLI",
    "OPENCODE": "opencode",
}
_VALUES_OF_AGENT = ("1", "amp", "goose")
"""Other programs have a variable AGENT too, so only these values count."""


def assistant_in(environ: Mapping[str, str]) -> str | None:
    named = (name for mark, name in MARKS.items() if environ.get(mark, "") not in ("", "0"))
    other = f"AGENT={environ['AGENT']}" if environ.get("AGENT") in _VALUES_OF_AGENT else None
    return next(named, other)


def may_answer_gates(environ: Mapping[str, str]) -> bool:
    is_offered = environ.get("REALM_MCP_GATE_ANSWERS") in ("offered", "permitted")
    return is_offered or assistant_in(environ) is None


def require_a_person(environ: Mapping[str, str]) -> None:
    """Raises RealmError. Its reader is an assistant, so it names no way around itself."""
    if not may_answer_gates(environ):
        message = (
            f"This shell is an assistant's ({assistant_in(environ)}), and only a person answers "
            "a gate. Nothing was recorded."
        )
        hint = "Show the user the question and the command. They run it in a terminal of their own."
        raise RealmError(Diagnostic(Code.GATE_NOT_YOURS, message, hint))
