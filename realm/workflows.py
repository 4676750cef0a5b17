"""Compiling workflow files. Nothing here opens the store or runs project code."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from realm_compiler.origin import Origin
from realm_compiler.pipeline import Compilation, audited, compile_path
from realm_compiler.plan import Plan
from realm_grammar.diagnostics import Diagnostic, RealmError


@dataclass(frozen=True, slots=True)
class Workflow:
    """A plan, and where it was found."""

    plan: Plan
    origin: Origin
    warnings: tuple[Diagnostic, ...] = ()
    is_checked: bool = True
    """False if an earlier Realm registered it, whose checks let more pass."""

    def require_sound(self) -> None:
        """Raises RealmError if today's checks refuse the plan."""
        if self.is_checked:
            return
        from realm_compiler.rechecking.errors import errors_in

        if errors := errors_in(self.plan, self.origin):
            raise RealmError(*errors)


class InvalidWorkflow(RealmError):
    """Keeps the source beside the diagnostics, so that they can be shown in place."""

    def __init__(self, compilation: Compilation) -> None:
        super().__init__(*compilation.diagnostics)
        self.compilation = compilation


def validate(path: str | PathLike[str], *, audit: bool = False) -> Compilation:
    """Check a workflow file, or a folder's workflow.yaml. Faults are returned, never raised."""
    compilation = compile_path(Path(path))
    return audited(compilation) if audit else compilation


def compile_file(path: str | PathLike[str]) -> Workflow:
    """Like `validate`, but raises RealmError unless there is a plan."""
    return workflow_of(validate(path))


def workflow_of(compilation: Compilation) -> Workflow:
    if compilation.plan is None:
        raise InvalidWorkflow(compilation)
    origin = Origin.of_file(compilation.path)
    return Workflow(compilation.plan, origin, tuple(compilation.diagnostics))
