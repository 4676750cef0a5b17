"""The way in to the projects of all the workflows that one process serves."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from realm_compiler.named_checks import NamedCheck, with_required
from realm_compiler.origin import Origin
from realm_compiler.plan import Plan
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.projects.assembly import Assembly
from realm_runtime.projects.factories import Instances
from realm_runtime.projects.fingerprint import fingerprint, programs
from realm_runtime.projects.importing import is_outdated
from realm_runtime.projects.layout import Layout, real
from realm_runtime.projects.manifest import read_manifest
from realm_runtime.projects.secrets import Secrets
from realm_runtime.projects.values import Placeholders, Project, Section
from realm_runtime.redaction import Redactor
from realm_runtime.redaction.sources import DeclaredSecrets, redactor_from

# Hiding these would hide where the file that a message names is.
_FOLDERS = {"HOME", "PWD", "OLDPWD"}


class Projects:
    """Threads may share it. realm.yaml and the dotenv file are read afresh by every call."""

    def __init__(
        self,
        environ: Mapping[str, str],
        project: Path | None = None,
        extensions_module: Path | None = None,
        objects: Mapping[Section, Mapping[str, object]] | None = None,
    ) -> None:
        """`project` serves workflows with none of their own. The module replaces `extensions`."""
        self._environ = environ
        self._project = real(project) if project else None
        self._extensions_module = extensions_module.absolute() if extensions_module else None
        self._instances = Instances()
        self.objects = {section: dict(made) for section, made in (objects or {}).items() if made}
        """Handlers and adapters that a program gave. They win over those of any project."""
        self._last_secrets: dict[Path, DeclaredSecrets] = {}

    def secrets(self, origin: Origin) -> DeclaredSecrets:
        """Runs no code and never raises. While a file is faulty, known secrets stay declared."""
        path = self._layout(origin).manifest
        if path is None:
            return DeclaredSecrets()
        last = self._last_secrets.get(path, DeclaredSecrets())
        try:
            manifest = read_manifest(path)
        except RealmError:
            return last
        secrets = Secrets(manifest, self._environ)
        values = secrets.to_hide()
        if manifest.faults or secrets.unreadable:
            values = dict(last.values) | values
        exempt = frozenset(manifest.disclosure.not_secret)
        declared = self._last_secrets[path] = DeclaredSecrets(tuple(sorted(values.items())), exempt)
        return declared

    def redactor(self, origin: Origin) -> Redactor:
        """For messages about the project's files. Hides its secrets and the environment's."""
        declared = self.secrets(origin)
        return redactor_from(self._environ, dict(declared.values), declared.not_secret | _FOLDERS)

    def load(
        self, plan: Plan, origin: Origin, path: str = "", *, placeholders: Placeholders = False
    ) -> Project:
        """Runs the code of the plan, or of its used workflow at `path`. Raises RealmError."""
        assembly = Assembly(plan.parts[path], self._instances, placeholders, self.objects)
        try:
            project = assembly.load(self._layout_of(plan, origin, path), self._environ)
        except RealmError as error:
            faults = tuple(map(self.redactor(origin).diagnostic, error.diagnostics))
        else:
            if not project.warnings:
                return project
            warnings = map(self.redactor(origin).diagnostic, project.warnings)
            return replace(project, warnings=tuple(warnings))
        # Raised out here, it does not carry the unredacted error as its context.
        raise RealmError(*faults)

    def checks(self) -> Mapping[str, NamedCheck]:
        """Those of `project`, for the plans of assistants. Raises RealmError."""
        layout = self._layout(Origin())
        try:
            if faults := layout.faults():
                raise RealmError(*faults)
            return read_manifest(layout.manifest).checks if layout.manifest else {}
        except RealmError as error:
            raise RealmError(*map(self.redactor(Origin()).diagnostic, error.diagnostics)) from None

    def bound(self, plan: Plan, origin: Origin, revises: Plan | None = None) -> tuple[Plan, Origin]:
        """An assistant's plan with its required checks, and with the folder in which checks run."""
        if plan.origin != "agent":
            return plan, origin
        earlier = revises or plan
        plan = with_required(plan, checks := self.checks(), earlier)
        here = Origin(str(self._project), str(self._project))
        if not any(step.check for step in plan.step_list):
            return plan, origin
        if not (origin.folder and any(step.check for step in earlier.step_list)):
            return plan, here
        if origin.folder != here.folder and checks:
            message = f"The checks of '{earlier.id}' are those of the project '{origin.folder}'."
            hint = "For this project, send the plan to create_workflow."
            raise RealmError(Diagnostic(Code.STATE_TRANSITION_DENIED, message, hint))
        return plan, origin

    def fingerprint(self, plan: Plan, origin: Origin) -> dict[str, str]:
        """The hash of each file by its path in the project. Runs no code and never raises."""
        hashes: dict[str, str] = {}
        for path, part in plan.parts.items():
            if part.extensions or not path:
                hashes |= fingerprint(part, self._layout_of(plan, origin, path))
        return hashes

    def has_other_code(self, origin: Origin) -> bool:
        """Whether handlers here may differ from what the project's files say."""
        folder = origin.project or self._project
        return bool(self.objects or (folder and is_outdated(Path(folder))))

    def programs(self, plan: Plan, origin: Origin) -> dict[str, str]:
        return programs(plan, origin.path) if origin.folder else {}

    def _layout_of(self, plan: Plan, origin: Origin, path: str) -> Layout:
        """A used workflow's own extensions are never replaced."""
        layout = self._layout(origin.of_part(path))
        return (
            replace(layout, extensions_module=None)
            if path and plan.parts[path].extensions
            else layout
        )

    def _layout(self, origin: Origin) -> Layout:
        return Layout(origin, self._project, self._extensions_module)
