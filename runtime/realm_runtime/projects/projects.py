"""Finds the project of each workflow and run that one process serves, and loads its code."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from realm_compiler.files.origin import Origin
from realm_compiler.files.project import MANIFEST, is_folder, marked_root, project_root, real_path
from realm_compiler.program.named_checks import NamedCheck, with_required
from realm_compiler.program.plan import Plan
from realm_grammar.codes import Code as FileCode
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.projects.assembly import Assembly
from realm_runtime.projects.factories import Instances
from realm_runtime.projects.importing import is_outdated
from realm_runtime.projects.project import Project
from realm_runtime.projects.unset import require_name
from realm_runtime.projects.values import Extensions, Placeholders, Section


class Projects:
    """Threads may share it. realm.yaml and the dotenv files are read afresh by every call."""

    def __init__(
        self,
        environ: Mapping[str, str],
        project: Path | None = None,
        extensions_module: Path | None = None,
        *,
        current_folder: Path | None = None,
        lends_current_folder: bool = False,
        objects: Mapping[Section, Mapping[str, object]] | None = None,
        deployed: Sequence[Path] = (),
        is_worker: bool = False,
    ) -> None:
        """`project` is lent to a workflow that has none, or else the current folder's realm.yaml.

        A listener or a worker has `deployed` projects, to which the runs of other copies move.
        """
        self.environ, self.current_folder, self.deployed = environ, current_folder, deployed
        self.given = real_path(project) if project else None
        self._extensions_module, self._is_worker = extensions_module, is_worker
        self._lender = current_folder if lends_current_folder else None
        self._instances = Instances()
        self.objects = {section: dict(made) for section, made in (objects or {}).items() if made}
        """Handlers and adapters that a program gave. They win over those of any project."""
        self._last_secrets: dict[Path, tuple[tuple[str, str], ...]] = {}

    def of(self, origin: Origin) -> Project:
        origin = self._moved(origin)
        if not origin.is_bound and (root := self._root_for(origin)):
            origin = replace(origin, project=str(root))
        project = Project.read(origin, self.environ)
        path = project.manifest.path
        known = self._last_secrets.get(path, ()) if project.faults or project.unreadable else ()
        project = replace(project, known_secrets=known, extensions_module=self._extensions_module)
        self._last_secrets[path] = tuple(project.declared_secrets.items())
        return project

    def at(self, root: Path, *, must_be_named: bool = True) -> Origin:
        """Of the project with this root, and with its name."""
        project = Project.read(Origin(project=str(root)), self.environ)
        if must_be_named:
            require_name(project)
        return project.origin

    def here(self) -> Origin:
        """Of the project that this process was given, or in which it was started."""
        root = self.given or (self.current_folder and project_root(self.current_folder))
        return self.at(root) if root else Origin()

    def own(self, origin: Origin) -> Origin:
        """Of a workflow's file, with the name of its own project and with none lent to it."""
        return (
            replace(origin, name=self.at(Path(origin.project)).name) if origin.project else origin
        )

    def _root_for(self, origin: Origin) -> Path | None:
        own = Path(origin.project) if origin.project else None
        if origin.folder and not is_folder(origin.path):
            return own  # It is on another machine.
        here = self._lender
        lent = self.given or (here if here and os.path.lexists(here / MANIFEST) else None)
        if origin.folder is None:
            return lent
        return marked_root(origin.path) or lent or origin.path

    def _moved(self, origin: Origin) -> Origin:
        """The current folder counts only if the run's own is gone, as an old release's is."""
        if not origin.project:
            return origin.moved_to(self.given) if self.given and self._is_worker else origin
        is_gone = not is_folder(Path(origin.project))
        here = [project_root(self.current_folder)] if is_gone and self.current_folder else []
        for root in filter(None, (*self.deployed, self.given, *here)) if origin.name else ():
            if self.at(root, must_be_named=False).name == origin.name:
                return origin.moved_to(root)
        if not origin.name and self.given and (self._is_worker or is_gone):
            return origin.moved_to(self.given)
        return origin

    def is_foreign(self, project: Project) -> bool:
        """Whether a worker was handed a run whose project has another name than its own."""
        return self._is_worker and project.root not in (None, self.given)

    def has_moved_unasked(self, project: Project, recorded: Origin) -> bool:
        """Without a name, only a person can say that another folder is the same project."""
        is_sure = recorded.name or self._is_worker or not project.origin.is_bound
        return not is_sure and recorded.project != project.origin.project

    def load(
        self, plan: Plan, project: Project, path: str = "", *, placeholders: Placeholders = False
    ) -> Extensions:
        """Runs the code of the plan, or of its used workflow at `path`. Raises RealmError."""
        self._require_folder(project)
        assembly = Assembly(project, plan, path, self._instances, placeholders, self.objects)
        try:
            loaded = assembly.load()
        except RealmError as error:
            faults = tuple(map(project.shown, error.diagnostics))
        else:
            return replace(loaded, warnings=tuple(map(project.shown, loaded.warnings)))
        # Raised out here, it does not carry the unredacted error as its context.
        raise RealmError(*faults)

    def checks(self) -> Mapping[str, NamedCheck]:
        """Give the checks that assistants' plans may use. Raises RealmError."""
        project = self.of(Origin())
        self._require_folder(project)
        # Any fault could hide a required check.
        if faults := [fault for fault in project.faults if fault.severity == "error"]:
            raise RealmError(*map(project.shown, faults))
        return project.manifest.checks

    def _require_folder(self, project: Project) -> None:
        if self.given and project.root == self.given and not is_folder(self.given):
            message = f"The project '{self.given}' is not a folder."
            hint = f"Name the folder that holds {MANIFEST}."
            raise RealmError(Diagnostic(FileCode.FILE_NOT_FOUND, message, hint))

    def bound(
        self, plan: Plan, origin: Origin, revises: Plan | None = None
    ) -> tuple[Plan, Project]:
        """An assistant's plan gets its required checks, and the folder in which checks run."""
        if plan.origin != "agent" or origin.is_bound:
            return plan, self.of(origin)
        earlier, here = revises or plan, self.of(Origin())
        plan = with_required(plan, checks := self.checks(), earlier)
        if not any(step.check for step in plan.step_list):
            return plan, here
        if not (origin.folder and any(step.check for step in earlier.step_list)):
            return plan, replace(here, origin=replace(here.origin, folder=here.origin.project))
        if checks and not origin.is_of(here.origin):
            message = f"The checks of '{earlier.id}' are those of the project '{origin.folder}'."
            hint = "For this project, send the plan to create_workflow."
            raise RealmError(Diagnostic(Code.STATE_TRANSITION_DENIED, message, hint))
        return plan, self.of(replace(origin, is_bound=True))

    def has_other_code(self, project: Project) -> bool:
        """Whether handlers here may differ from what the project's files say."""
        return bool(self.objects) or any(map(is_outdated, project.folders.roots))
