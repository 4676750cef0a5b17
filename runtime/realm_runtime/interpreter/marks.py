"""What Realm writes in place of what it hides or cuts, and keeping that from the world."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from realm_compiler.program.plan import Step
from realm_grammar.conditions import value_of
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.expressions import Data, Expression, paths_in
from realm_grammar.values import Json, JsonObject
from realm_runtime.codes import Code

# A filter or a model may have changed the mark's case, or escaped it for a URL or a pattern.
_HIDDEN = re.compile(r"(?:\[|%5B)REDACTED\\?(?:\]|%5D)", re.IGNORECASE)
CUT_MARK = re.compile(
    r"\[The result was cut: \d+ more characters\.\]"
    r"|\[\w+ not shown: [^\n]{0,200}?, \d+ bytes\]"
    r"|\[This call was made\. Its result was cleared[^\]]*\]"
    r"|\[nested too deeply to keep\]"
)
_REPLACED = re.compile(r"\ufffd|\\ufffd|%EF%BF%BD", re.IGNORECASE)
IF_NO_SECRET = "If it is no secret, name it in REALM_NOT_SECRET or under disclosure.not_secret."
REPLACED_BYTES = "U+FFFD"
_IF_BYTES = "Where the exact text matters, have the command print UTF-8, as with iconv."
ANEW = "Then start a new run, or reuse this one and redo the step that gave the value."
WAY_OUT = f"{IF_NO_SECRET} {ANEW} To use the mark, set 'allow_redacted: true' on the step."


@dataclass(slots=True)
class Marks:
    """Those that Realm has made in one run. Until it makes one, the same text is just text."""

    has_hidden: bool = False
    has_cut: bool = False
    variables: set[str] = field(default_factory=set)
    errors: set[str] = field(default_factory=set)
    """The messages of failures that hold a mark. They are for people, so an alert may send one."""
    has_replaced: bool = False

    def copy(self) -> "Marks":
        return replace(self, variables=set(self.variables), errors=set(self.errors))

    def add(self, warning: JsonObject) -> None:
        self.has_cut |= warning["code"] in (Code.RESULT_CUT, Code.CONTEXT_CLEARED)
        self.has_replaced |= warning["code"] == Code.BYTES_REPLACED
        if warning["code"] in (Code.PROMPT_REDACTED, Code.VALUE_REDACTED):
            self.has_hidden = True
            self.variables.update(warning.get("details", {}).get("variables", ()))

    def add_error(self, message: str) -> None:
        if _HIDDEN.search(message) or _REPLACED.search(message):
            self.errors.add(message)

    def found_in(self, value: Json) -> str | None:
        """The first mark that the value holds, and what it stands for."""
        for text in _texts(value) if self.has_hidden or self.has_cut else ():
            if self.has_hidden and _HIDDEN.search(text) and self._is_data(text):
                names = " or ".join(sorted(self.variables)) or "a secret"
                return f"[REDACTED], which Realm wrote in place of the value of {names}"
            if self.has_cut and (note := CUT_MARK.search(text)):
                return f"'{note[0]}', which Realm wrote where it left out part of a result"
        return None

    def found_in_arguments(self, value: Json) -> str | None:
        """As `found_in`. Text that has lost bytes may be read and tested, but not written back."""
        for text in _texts(value) if self.has_replaced else ():
            if _REPLACED.search(text) and self._is_data(text, _REPLACED):
                return f"{REPLACED_BYTES}, which Realm wrote in place of bytes that were not UTF-8"
        return self.found_in(value)

    def guard_for(self, step: Step) -> Callable[[Json], str | None] | None:
        """For the step's templates, which must not test or rewrite a mark."""

        def flaw_in(value: Json) -> str | None:
            return (mark := self.found_in(value)) and f"{mark}. {WAY_OUT.rstrip('.')}"

        return flaw_in if (self.has_hidden or self.has_cut) and not step.allow_redacted else None

    def _is_data(self, text: str, mark: re.Pattern[str] = _HIDDEN) -> bool:
        for message in () if text in self.errors else self.errors:
            text = text.replace(message, "")
        return text not in self.errors and bool(mark.search(text))


def compares_mark(node: Expression, data: Data, marks: Marks) -> bool:
    """Whether an earlier step's value that it reads has lost a part."""
    paths = (path for path in paths_in(node) if path.segments[0] not in ("args", "run"))
    return any(marks.found_in(value_of(path, data)) for path in paths)


def hidden(step: str | None, where: str, variables: Iterable[str]) -> Diagnostic:
    names, opening = sorted(variables), f"Step '{step}': the" if step else "The"
    return Diagnostic(
        Code.VALUE_REDACTED,
        f"{opening} value of {', '.join(names)} was replaced by [REDACTED] in {where}.",
        IF_NO_SECRET,
        "warn",
        step=step,
        details={"variables": names},
    )


def cut(step: str, tool: str, what: str) -> Diagnostic:
    message = f"Step '{step}': a note stands in place of {what} in a result of '{tool}'."
    return Diagnostic(Code.RESULT_CUT, message, "", "warn", step=step)


def replaced(step: str, program: str) -> Diagnostic:
    message = f"Step '{step}': bytes from '{program}' are not UTF-8, and became {REPLACED_BYTES}."
    return Diagnostic(Code.BYTES_REPLACED, message, _IF_BYTES, "warn", step=step)


def way_out(mark: str) -> str:
    is_of_bytes = mark.startswith(REPLACED_BYTES)
    return (
        f"{_IF_BYTES} To pass it on as it is, set 'allow_redacted: true'."
        if is_of_bytes
        else WAY_OUT
    )


def refused(step: str, tool: str, mark: str, kind: str = "tool") -> Diagnostic:
    return Diagnostic(
        Code.REDACTED_ARGUMENT,
        f"Step '{step}': {kind} '{tool}' was not called, as its arguments hold {mark}.",
        way_out(mark),
        "warn",
        step=step,
    )


def _texts(value: Json) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts(item)
