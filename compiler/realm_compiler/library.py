"""The other workflows that one compile reads. Each is read and checked once, however often used."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from realm_compiler.declarations.parts import Part
from realm_compiler.files.project import real_path
from realm_compiler.files.project_files import ProjectFiles
from realm_compiler.program.plan import Plan, Used
from realm_compiler.schemas.types import Type
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.documents.steps import UsesDocument
from realm_grammar.limits import MAX_GROUP_DEPTH

if TYPE_CHECKING:
    from realm_compiler.pipeline import Compilation


@dataclass(eq=False, repr=False)
class Library:
    files: ProjectFiles
    find_file: Callable[[Path], Path]
    compile: Callable[[Path, "Library"], "Compilation"]
    callers: list[Path] = field(default_factory=list)
    """The files that are being compiled, outermost first."""
    plans: dict[Path, Plan | None] = field(default_factory=dict)
    types: dict[Path, tuple[Type, Type]] = field(default_factory=dict)
    """These are the types of each plan's params and output."""
    diagnostics: list[Diagnostic] = field(default_factory=list)
    """Those of the used files, each with its `file`."""

    def find_used(
        self, use: Part[UsesDocument], name: str, faults: list[Diagnostic]
    ) -> Used | None:
        written, folder = use.fields.uses, self.callers[-1].parent
        try:
            file = self.files.find(written, self.find_file(folder / written), "used workflow")
            plan = self._compiled(file)
            if plan and (why := _unusable(written, plan)):
                raise RealmError(why)
        except RealmError as error:
            place, message = use.place("uses"), f"Step '{name}': {error.diagnostic.message}"
            faults.append(
                replace(error.diagnostic, message=message, place=place, step=name, key="uses")
            )
            return None
        path = Path(os.path.relpath(real_path(file), real_path(folder))).as_posix()
        return Used(path=path, workflow=plan) if plan else None

    def _compiled(self, file: Path) -> Plan | None:
        real, callers = real_path(file), list(map(real_path, self.callers))
        if real in callers:
            start = real_path(self.files.top.parent)
            cycle = (
                os.path.relpath(each, start) for each in (*callers[callers.index(real) :], real)
            )
            message, hint = f"'uses' forms a cycle: {' → '.join(cycle)}", "Remove one of the uses."
            raise RealmError(Diagnostic(Code.DEPENDENCY_CYCLE, message, hint))
        if len(callers) > MAX_GROUP_DEPTH:
            message = f"used workflows pass the limit of {MAX_GROUP_DEPTH} levels"
            raise RealmError(Diagnostic(Code.LIMIT_EXCEEDED, message, "Nest them less deeply."))
        if real not in self.plans:
            found = self.compile(file, self)
            self.plans[real] = found.plan
            self.diagnostics += (replace(d, file=d.file or str(file)) for d in found.diagnostics)
            self.files.sources |= {str(file): found.source} if found.source else {}
        return self.plans[real]


def _unusable(written: str, plan: Plan) -> Diagnostic | None:
    if plan.origin == "agent":
        message, hint = f"'{written}' is an assistant's plan", "Use a workflow file."
        return Diagnostic(Code.INVALID_VALUE, message, hint)
    for step in plan.step_list:
        if step.on_outcome:
            message = (
                f"'{written}' has the finalizer '{step.name}', which only a whole run can have"
            )
            return Diagnostic(
                Code.KEY_NOT_ALLOWED, message, "Move it to the workflow that uses it."
            )
        if step.name.isdecimal():
            message = f"'{written}' has a step named '{step.name}', which would read as a round"
            return Diagnostic(Code.INVALID_STEP_NAME, message, "Rename that step.")
    return None
