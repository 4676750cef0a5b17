"""Gathers a workflow's handlers and adapters from its manifest and its extensions."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import MappingProxyType, ModuleType

from realm_compiler.program.plan import Plan
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, Place, RealmError
from realm_runtime.codes import Code as RunCode
from realm_runtime.projects.code_files import CodeFile
from realm_runtime.projects.factories import UNSUPPORTED, Instances, find_factory
from realm_runtime.projects.failures import project_code
from realm_runtime.projects.importing import import_file
from realm_runtime.projects.manifest import Entry
from realm_runtime.projects.project import Project
from realm_runtime.projects.references import references
from realm_runtime.projects.shapes import entry_point, shape_faults
from realm_runtime.projects.unset import unset_in
from realm_runtime.projects.values import SECTIONS, Extensions, Placeholders, Section

_ALWAYS_THERE = "filesystem"


class Assembly:
    """One load of a project. It carries on after a fault, so that all are reported together."""

    def __init__(
        self,
        project: Project,
        plan: Plan,
        path: str,
        instances: Instances,
        placeholders: Placeholders,
        objects: Mapping[Section, Mapping[str, object]],
    ) -> None:
        self._project, self._plan = project, plan.parts[path]
        self._files = partial(project.extensions, plan, path)
        self._objects, self._instances, self._placeholders = objects, instances, placeholders
        self._made: dict[Section, dict[str, object]] = {section: {} for section in SECTIONS}
        self._definers: dict[tuple[Section, str], str] = {}
        self._skipped: set[tuple[Section, str]] = set()
        self._diagnostics: list[Diagnostic] = []

    def load(self) -> Extensions:
        """Raises RealmError. Neither its messages nor the warnings are redacted yet."""
        from realm_runtime.adapters import BUILT_IN

        self._diagnostics += [
            *self._project.faults,
            *unset_in(self._project, self._plan, self._placeholders),
        ]
        for entry in self._project.entries:
            self._add_entry(entry)
        with self._noting(_at_extensions):
            self._add_extensions(self._files())
        for section, table in self._objects.items():
            for name, made in table.items():
                self._made[section][name], self._definers[section, name] = made, "Realm(...)"
                self._diagnostics += shape_faults(section, name, made, self._plan)
        self._diagnostics += self._unsupported_handlers()
        if errors := [fault for fault in self._diagnostics if fault.severity == "error"]:
            raise RealmError(*errors)
        handlers = {name: entry_point(made) for name, made in self._made["handlers"].items()}
        adapters = {_ALWAYS_THERE: BUILT_IN[_ALWAYS_THERE]({})} | self._made["adapters"]
        return Extensions(
            MappingProxyType(handlers),
            MappingProxyType(adapters),
            tuple(self._diagnostics),
            frozenset(self._skipped),
        )

    @contextmanager
    def _noting(self, locate: Callable[[Diagnostic], Diagnostic]) -> Iterator[None]:
        """Keeps what is raised inside, located."""
        try:
            yield
        except RealmError as error:
            self._diagnostics += map(locate, error.diagnostics)

    def _add_entry(self, entry: Entry) -> None:
        project, manifest = self._project, self._project.manifest
        with_secrets = self._placeholders != "always"
        has_secrets = any(each.is_secret for each in references(entry.config))
        is_lacking = project.lacks(entry.config) or (has_secrets and not with_secrets)

        def locate(fault: Diagnostic) -> Diagnostic:
            return manifest.located(replace(fault, place=Place(entry.path, on_key=True)))

        self._definers[entry.section, entry.name] = str(manifest.path)
        with self._noting(locate):
            factory = find_factory(entry)
            if is_lacking and not self._placeholders:
                return
            try:
                config = project.filled(entry.config, with_secrets=with_secrets)
                made = self._instances.get(entry, factory, config)
            except RealmError as error:
                if not is_lacking:
                    raise
                self._skipped.add((entry.section, entry.name))
                self._diagnostics.append(locate(_left_out(entry, error.diagnostic)))
                return
            is_own = entry.use != entry.name
            faults = self._add(entry.section, entry.name, made, entry.file, is_own)
            self._diagnostics += map(locate, faults)

    def _add_extensions(self, files: list[CodeFile]) -> None:
        seen: set[Path] = set()
        for file in files:
            with self._noting(_at_extensions):
                if (path := file.resolve()) not in seen:
                    seen.add(path)
                    with project_code(f"Importing '{file.written}'", file.root):
                        exported = _exports(import_file(path, file.root))
                    for fault in self._add_exports(file, exported):
                        named = replace(fault, message=f"{file.written}: {fault.message}")
                        self._diagnostics.append(_at_extensions(named))

    def _add_exports(self, file: CodeFile, exported: dict[str, object]) -> Iterator[Diagnostic]:
        if not exported:
            message = "It defines neither 'handlers' nor 'adapters'."
            hint = "Add a module-level dict, such as handlers = {'name': function}."
            yield Diagnostic(RunCode.EXTENSION_EMPTY, message, hint, "warn")
        if exported.get("processors"):
            hint = "Remove it, and do the work in a handler."
            yield Diagnostic(Code.NOT_SUPPORTED, "'processors' is not supported.", hint)
        for section in SECTIONS:
            table = exported.get(section, {})
            if not (isinstance(table, Mapping) and all(isinstance(key, str) for key in table)):
                message = f"'{section}' must be a dict whose keys are names."
                hint = f"Write {section} = {{'name': ...}}."
                yield Diagnostic(RunCode.EXTENSION_INVALID, message, hint)
                continue
            for name, made in table.items():
                if first := self._definers.get((section, name)):
                    message = f"The {section.removesuffix('s')} '{name}' is also in '{first}'."
                    yield Diagnostic(RunCode.EXTENSION_DUPLICATE, message, "Rename one.")
                self._definers.setdefault((section, name), file.written)
                yield from self._add(section, name, made, file, is_own=True)

    def _add(
        self, section: Section, name: str, made: object, file: CodeFile | None, is_own: bool
    ) -> list[Diagnostic]:
        """`file` is None for what is built in, which needs no checking."""
        self._made[section][name] = made
        faults: list[Diagnostic] = []
        if file:
            with project_code(f"Inspecting '{name}'", file.root):
                faults += shape_faults(section, name, made, self._plan)
        if is_own and (section, name) == ("adapters", _ALWAYS_THERE):
            message = f"The adapter '{name}' replaces the built-in one."
            hint = "Rename it to keep both."
            faults.append(Diagnostic(RunCode.EXTENSION_OVERRIDES_BUILT_IN, message, hint, "warn"))
        return faults

    def _unsupported_handlers(self) -> Iterator[Diagnostic]:
        for step, name in self._plan.handlers.items():
            if name in UNSUPPORTED["handlers"] and ("handlers", name) not in self._definers:
                yield Diagnostic(
                    Code.NOT_SUPPORTED,
                    f"Step '{step}': the built-in handler '{name}' is not supported.",
                    "Provide a handler of that name in an extension.",
                    place=Place(("steps", step, "handler")),
                    step=step,
                )


def _exports(module: ModuleType) -> dict[str, object]:
    """A module under one of these names is just an import, as in `from logging import handlers`."""
    named = ((name, vars(module).get(name)) for name in (*SECTIONS, "processors"))
    return {name: value for name, value in named if not isinstance(value, ModuleType | None)}


def _at_extensions(fault: Diagnostic) -> Diagnostic:
    return replace(fault, place=Place(("extensions",)))


def _left_out(entry: Entry, refusal: Diagnostic) -> Diagnostic:
    message = f"'{entry.name}' is left out, as it cannot be made with a placeholder. "
    hint = "Set its secrets to have it checked."
    return Diagnostic(RunCode.EXTENSION_SENTINEL, message + refusal.message, hint, "warn")
