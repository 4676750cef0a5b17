"""The project of a run: its root, settings, keys and allowed folders, as they were when read."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from realm_compiler.files.origin import Origin
from realm_compiler.files.project import (
    MANIFEST,
    Folders,
    is_file,
    is_folder,
    project_root,
    real_path,
)
from realm_compiler.program.plan import Plan, Step
from realm_grammar.diagnostics import Diagnostic, Place, RealmError
from realm_grammar.expressions import lookup
from realm_grammar.values import Json, JsonObject, compact
from realm_runtime.codes import Code
from realm_runtime.projects.aliases import alias_faults
from realm_runtime.projects.code_files import CodeFile
from realm_runtime.projects.manifest import Entry, Manifest, read_manifest
from realm_runtime.projects.references import Reference, references, substitute
from realm_runtime.projects.variables import Variables, env_files, read_dotenv
from realm_runtime.redaction import Redactor
from realm_runtime.redaction.sources import cached_redactor

_SHORTEST_HIDDEN = 4
# Hiding these would hide where the file that a message names is.
_FOLDERS = ("HOME", "PWD", "OLDPWD")


@dataclass(frozen=True, repr=False)
class Project:
    """Reading one runs no code and raises nothing, so secrets stay hidden while it is faulty."""

    origin: Origin
    manifest: Manifest
    variables: Variables
    unreadable: tuple[Diagnostic, ...] = ()
    """These say which of its dotenv files could not be read."""
    also_hidden: tuple[tuple[str, str], ...] = ()
    """What its dotenv files hold, whether or not another value wins."""
    known_secrets: tuple[tuple[str, str], ...] = ()
    """Those that were declared before one of its files became faulty."""
    extensions_module: Path | None = None

    @classmethod
    def read(cls, origin: Origin, environ: Mapping[str, str]) -> Self:
        root = Path(origin.project) if origin.project else None
        manifest = read_manifest(root and root / MANIFEST)
        faults, held = list[Diagnostic](), dict[tuple[str, str], None]()

        def values_in(path: Path, within: Folders | None = None) -> Mapping[str, str]:
            try:
                if within and "\0" not in str(path):
                    within.allowed(path, f"The dotenv file '{path}'")
                # A folder called .env is commonly a virtual environment.
                values = read_dotenv(path) if within or is_file(path) else {}
            except RealmError as error:
                faults.extend(Diagnostic(d.code, d.message, d.hint) for d in error.diagnostics)
                return {}
            held.update(dict.fromkeys(values.items()))
            return values

        files = env_files(environ) or origin.env_files
        asked = {name: value for file in files for name, value in values_in(Path(file)).items()}
        project = cls(origin, manifest, Variables(environ, asked, {}, {}))
        dotenv = secrets = values_in(root / ".env") if root else {}
        if root and manifest.secrets.dotenv:
            secrets = values_in(root / project.filled(manifest.secrets.dotenv), project.folders)
        variables = Variables(environ, asked, {**dotenv, **secrets}, secrets)
        project = cls(origin, manifest, variables, tuple(faults), tuple(held))
        name = origin.name if origin.is_bound or (root and not is_folder(root)) else None
        name = name or project.filled(manifest.get("name", str)) or None
        return replace(
            project,
            origin=replace(
                origin, name=name, env_files=origin.env_files if origin.is_bound else files
            ),
        )

    @property
    def root(self) -> Path | None:
        return Path(self.origin.project) if self.origin.project else None

    @cached_property
    def folders(self) -> Folders:
        """A workflow that was lent this project keeps its own folder too."""
        if self.root is None:
            return Folders(())
        paths = (each for each in self.manifest.get("paths", list) if isinstance(each, str))
        listed = [self.filled(path) for path in paths if all(map(self.value_of, references(path)))]
        own = self.origin.folder and not self.origin.path.is_relative_to(self.root)
        return Folders.of(self.root, [*listed, *([str(self.origin.path)] if own else [])])

    def readable(self, path: Path, written: str, step: Step) -> Path:
        """A path is the author's only if the step spells it out. Raises RealmError."""
        is_authors = compact(written) in compact([step.arguments, step.attachments])
        what = f"The file '{written[:300]}'"
        return self.folders.allowed(path, what, "named" if is_authors else "data")

    @property
    def entries(self) -> Iterator[Entry]:
        return self.manifest.entries(self.folders)

    @cached_property
    def models(self) -> JsonObject:
        """Each alias whose variables are set: "provider:NAME", or a map."""
        written = self.manifest.get("models", dict)
        return {name: self.filled(it) for name, it in written.items() if not self.lacks(it)}

    @cached_property
    def faults(self) -> tuple[Diagnostic, ...]:
        """Of realm.yaml, but for what is not set."""
        aliases = alias_faults(self.models, list(self.manifest.get("models", dict)))
        return (*self.manifest.faults, *map(self.manifest.located, (*aliases, *self._unbraced())))

    @property
    def may_notify(self) -> bool:
        """A realm.yaml that cannot be read may have entries under `notify`."""
        return bool(self.manifest.notify or self.manifest.faults)

    def _unbraced(self) -> Iterator[Diagnostic]:
        """As a shell would read it, `$TOKEN` is a variable. Here it would be sent as it is."""
        for key in ("name", "paths", "adapters", "handlers", "models", "notify"):
            text = str(lookup(self.manifest.document.value, [key]))
            for name in filter(self.variables.values.get, re.findall(r"\$\$|\$([A-Z_]\w*)", text)):
                hint = f"Write ${{{name}}} or ${{secret:{name}}}. For plain text, write $${name}."
                place = Place((key,), on_key=True)
                yield Diagnostic(
                    Code.SECRET_REFERENCE_INVALID, f"${name} is not filled in", hint, place=place
                )

    def value_of(self, reference: Reference) -> str | None:
        if reference.is_secret:
            return self.variables.secret(reference.name, self.manifest.secrets.sources)
        value = self.variables.values.get(reference.name)
        return value if reference.fallback is None else value or reference.fallback

    def lacks(self, written: Json) -> bool:
        return any(self.value_of(each) is None for each in references(written))

    def filled(self, written: Json, *, with_secrets: bool = True) -> Json:
        """A placeholder stands in for what is not set."""

        def text_of(reference: Reference) -> str:
            value = self.value_of(reference)
            if value is None or (reference.is_secret and not with_secrets):
                return f"<sentinel:{reference.name}>"
            # Under an ASCII locale, the environment holds an accented letter as escaped bytes.
            return value.encode(errors="surrogateescape").decode(errors="surrogateescape")

        return substitute(written, text_of)

    def without_dotenv(self) -> Self:
        """For code under test, which must not reach real services."""
        variables = replace(self.variables, dotenv={}, secrets={})
        return replace(self, variables=variables, known_secrets=(*self.declared_secrets.items(),))

    @cached_property
    def declared_secrets(self) -> dict[str, str]:
        """A name under `redact` is also looked for in the environment, where code can read it."""
        settings, secret = self.manifest.secrets, self.variables.secret
        used = (each.name for each in self.manifest.uses if each.is_secret)
        found = {name: secret(name, settings.sources) for name in used}
        found |= {name: secret(name, [*settings.sources, "env"]) for name in settings.redact}
        urls = (each.url for each in self.manifest.notify if not self.lacks(each.url))
        found |= {f"notify.{number}.url": self.filled(url) for number, url in enumerate(urls)}
        long = {name: it for name, it in found.items() if it and len(it) >= _SHORTEST_HIDDEN}
        return dict(self.known_secrets) | long

    @property
    def redactor(self) -> Redactor:
        return self._redactor()

    def shown(self, fault: Diagnostic) -> Diagnostic:
        """A message about the project's files, redacted."""
        return self._redactor(*_FOLDERS).diagnostic(fault)

    def _redactor(self, *public: str) -> Redactor:
        return cached_redactor(
            tuple(self.variables.trusted.items()),
            tuple(self.declared_secrets.items()),
            frozenset({*self.manifest.disclosure.not_secret, *public}),
            (*self.also_hidden, *(self.variables.environ.items() if self.variables.asked else ())),
        )

    def extensions(self, plan: Plan, path: str) -> list[CodeFile]:
        """Of the plan, or of its used workflow at `path`. Raises RealmError."""
        part, origin = plan.parts[path], self.origin.of_part(path)
        if part.origin == "agent":
            return []
        # A used workflow's own extensions are never replaced.
        if (module := self.extensions_module) and not (path and part.extensions):
            own = project_root(real_path(module).parent)
            return [CodeFile(str(module), module.parent, Folders((*self.folders.roots, own)))]
        if part.extensions and origin.folder is None:
            message = f"The workflow '{part.id}' has extensions, but its folder is not known."
            hint = "Start it from its file, or name its code with --extensions-module."
            raise RealmError(Diagnostic(Code.EXTENSION_LOAD_FAILED, message, hint))
        return [CodeFile(written, origin.path, self.folders) for written in part.extensions]
