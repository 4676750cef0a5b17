"""Fills values and variables into the words that start a program. Neither is read a second time."""

import re
import secrets
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

from realm_compiler.program.arguments import VARIABLE
from realm_compiler.program.settings import Sandbox
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.expressions import Choice, Data, Literal, SyntaxFault
from realm_grammar.templates import RenderLimit, parse_template, render
from realm_grammar.templates.parser import Body, If
from realm_grammar.values import Json
from realm_runtime.codes import Code
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.scope import Visible, moment
from realm_runtime.interpreter.state import RunState
from realm_runtime.sandbox.confinement import Confinement, OffLimits

if TYPE_CHECKING:
    from realm_runtime.sandbox.cell import Cell

# What launchers such as npx and uvx need, behind a proxy or a private CA too. In either case.
INHERITED = re.compile(
    r"HOME|LOGNAME|PATH|SHELL|TERM|USER|TMPDIR|LANG|LC_ALL|LC_CTYPE|(HTTPS?|ALL|NO)_PROXY"
    r"|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS"
    r"|NPM_CONFIG_(REGISTRY|CACHE|CAFILE|USERCONFIG|PROXY|HTTPS_PROXY|NOPROXY)"
    r"|PIP_(INDEX_URL|CERT)|UV_(INDEX_URL|DEFAULT_INDEX|NATIVE_TLS|CACHE_DIR)",
    re.IGNORECASE,
)


class Unset(LookupError):
    """Holds the name of a variable that has neither a value nor a fallback."""


def inherited(environ: Mapping[str, str], box: Confinement | None = None) -> dict[str, str]:
    basics = {name: value for name, value in environ.items() if INHERITED.fullmatch(name)}
    if box is None:
        return basics
    from realm_runtime.sandbox.cell import variables_within

    return variables_within(box, basics)


def cell_for(
    box: Confinement, argv: Sequence[str], folder: Path, environment: Mapping[str, str]
) -> "Cell":
    """A run that confines nothing does not load the sandbox."""
    from realm_runtime.sandbox.cell import Cell

    return Cell(box, argv, folder, environment)


@dataclass(frozen=True, slots=True)
class Site:
    """This is where a workflow's programs start."""

    home: Path
    environ: Mapping[str, str] = field(repr=False)
    off_limits: Callable[[], OffLimits]

    def confined(self, sandbox: Sandbox, fill: Callable[[str], str]) -> Confinement:
        return Confinement.of(sandbox, fill, self.home, self.off_limits(), self.environ)


@dataclass(frozen=True, slots=True)
class Values:
    """What the templates of one command or tool server see."""

    subject: str
    roots: Data
    at: int
    flaw_in: Callable[[Json], str | None] | None = None

    @classmethod
    def of(cls, subject: str, run: RunState, work: Work) -> Self:
        at, step = run.first_claimed_at.get(work, run.last.at), run.plan.steps[work.step]
        return cls(subject, Visible(run, work), at, run.marks.guard_for(step))

    def setting(self, template: str, environ: Mapping[str, str]) -> str:
        """Fill in its variables too."""
        try:
            return filled(template, environ, self.word)
        except Unset as unset:
            hint = f"Set {unset} in the shell that runs Realm"
            raise cannot_start(self.subject, f"the variable {unset} is not set", hint) from None

    def rendered(self, template: str) -> str:
        """Raises RealmError for a gap: `rm -r /{{ gone }}` must not run."""
        try:
            result = render(template, self.roots, now=moment(self.at), flaw_in=self.flaw_in)
        except RenderLimit as limit:
            raise self.refusal(str(limit), "Put less into it.") from None
        if result.problems:
            hint = "Supply the value, or give the expression a 'default'."
            raise self.refusal(f"it has a gap: {result.problems[0]}", hint)
        return result.text

    def word(self, template: str) -> str:
        if "\0" in (text := self.rendered(template)):
            raise self.refusal(f"the value of {template!r} holds a NUL character", "Use 'stdin'.")
        return text

    def refuse_options(self, written: Sequence[str], filled: Sequence[str]) -> None:
        for template, word in zip(written, filled, strict=True):
            if template == "--":
                return
            if word.startswith("-") and not _starts_with_own_dash(template, word):
                why = f"the value of {template!r} starts with '-', and would pass for an option"
                raise self.refusal(
                    why, "Put a literal '--' before it, or write --flag={{ value }}."
                )

    def refusal(self, why: str, hint: str) -> RealmError:
        message = f"{self.subject} was not started: {why.rstrip('.')}."
        return RealmError(Diagnostic(Code.ARGUMENT_REFUSED, message, hint))


def cannot_start(subject: str, why: str, hint: str, then: str = ", then try again") -> RealmError:
    message = f"{subject} cannot start: {why}."
    return RealmError(Diagnostic(Code.COMMAND_CANNOT_START, message, f"{hint}{then}."))


def filled(
    text: str,
    environ: Mapping[str, str],
    rendered: Callable[[str], str] = str,
    left: Collection[str] = (),
) -> str:
    """With its variables, but for those `left` as they are. Raises Unset."""
    values: dict[str, str] = {}

    def stand_in(reference: re.Match[str]) -> str:
        name, fallback = reference["name"], reference["fallback"]
        if name in left:
            return reference[0]
        if fallback is None and name not in environ:
            raise Unset(name)
        values[mark := f"{secrets.randbits(128):039}"] = environ.get(name) or fallback or ""
        return mark

    text = rendered(VARIABLE.sub(stand_in, text))
    return re.sub("|".join(values), lambda mark: values[mark[0]], text) if values else text


def _starts_with_own_dash(template: str, word: str) -> bool:
    if template.startswith("-"):
        return True
    reference = VARIABLE.match(template)
    if reference and reference["fallback"]:
        return word == reference["fallback"] + template[reference.end() :]
    with suppress(SyntaxFault):  # A server's other braces are no template.
        return not (reference or _may_start_with_value(parse_template(template).body))
    return False


def _may_start_with_value(body: Body) -> bool:
    """False where only the author's own text can come first, as under `{% if %}`."""
    match body:
        case [str(text), *rest]:
            return not text and _may_start_with_value(tuple(rest))
        case [If(branches, otherwise), *rest]:
            bodies = (*(each for _, each in branches), otherwise)
            return any(_may_start_with_value((*each, *rest)) for each in bodies)
        case [Choice(_, Literal(first), Literal(second)), *rest]:
            return not (first and second) and _may_start_with_value(tuple(rest))
    return bool(body)
