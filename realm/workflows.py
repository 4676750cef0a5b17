"""Compiles workflow files. Nothing here opens the store or runs project code."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from realm_compiler.discovery import find_workflows
from realm_compiler.files.origin import Origin
from realm_compiler.files.project import is_folder, marked_root, real_path
from realm_compiler.program.plan import Plan
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code

if TYPE_CHECKING:
    from realm_compiler.pipeline import Compilation


@dataclass(frozen=True, slots=True)
class Workflow:
    """A plan, and where it was found."""

    plan: Plan
    origin: Origin
    warnings: tuple[Diagnostic, ...] = ()
    is_checked: bool = True
    """It is False if an earlier Realm registered it, whose checks let more pass."""
    inferred: Mapping[str, Sequence[str]] = field(default_factory=dict, compare=False)
    """For each step of a file, the dependencies that follow from what it reads."""

    def require_sound(self) -> None:
        """Raises RealmError if today's checks refuse the plan."""
        if self.is_checked:
            return
        from realm_compiler.rechecking.errors import errors_in

        if errors := errors_in(self.plan, self.origin):
            raise RealmError(*errors)

    def checked_for(
        self, keys: Iterable[str | None], run_with_key: Callable[[str, str], str | None]
    ) -> "Workflow":
        """Keys that runs have start nothing, so they find those runs even if a check refuses."""
        if self.is_checked or all(key and run_with_key(self.plan.id, key) for key in keys):
            return self
        self.require_sound()
        return replace(self, is_checked=True)

    def require_meant_in(self, here: Origin) -> None:
        """Raises RealmError if it is another project's, and the caller's has one with its id."""
        theirs, root = self.origin, Path(here.project or "")
        is_elsewhere = theirs.name or is_folder(theirs.path)  # Else this may be a copy of it.
        if (
            theirs.project in (None, here.project)
            or theirs.is_of(here)
            or not (here.project and is_elsewhere)
        ):
            return
        for file in find_workflows(root, lambda _: None) if marked_root(root) else ():
            is_ours = Origin.of_file(file).project == here.project
            is_named = is_ours and self.plan.id in str(real_path(file)) + file.read_text(
                "utf-8", "replace"
            )
            if is_named and validate(file).workflow_id == self.plan.id:
                message = (
                    f"The registered '{self.plan.id}' is of another project, {theirs.identity}."
                )
                hint = f"For this project's, start {file}, or register it with --replace."
                raise RealmError(Diagnostic(Code.PROJECT_MISMATCH, message, hint))


class InvalidWorkflow(RealmError):
    """Keeps the source beside the diagnostics, so that they can be shown in place."""

    def __init__(self, compilation: "Compilation") -> None:
        super().__init__(*compilation.diagnostics)
        self.compilation = compilation


def validate(path: str | PathLike[str], *, audit: bool = False) -> "Compilation":
    """Check a workflow file, or a folder's workflow.yaml. Faults are returned, never raised."""
    # A command that only reads or moves runs never loads the compiler.
    from realm_compiler.pipeline import audited, compile_path

    compilation = compile_path(Path(path))
    return audited(compilation) if audit else compilation


def compile_file(path: str | PathLike[str]) -> Workflow:
    """Like `validate`, but raises RealmError unless there is a plan."""
    return workflow_of(validate(path))


def workflow_of(compilation: "Compilation") -> Workflow:
    if compilation.plan is None:
        raise InvalidWorkflow(compilation)
    origin = Origin.of_file(compilation.path)
    return Workflow(
        compilation.plan, origin, tuple(compilation.diagnostics), inferred=compilation.inferred
    )
