"""Where a plan was found. It is kept beside the plan, so that moving a file changes no digest."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from realm_compiler.project import project_root
from realm_grammar.values import JsonObject


@dataclass(frozen=True, slots=True)
class Origin:
    """All are empty for a plan that no file holds."""

    folder: str | None = None
    project: str | None = None
    code: tuple[tuple[str, str], ...] = ()
    """The path in the project and the SHA-256 of each file of its code."""

    @classmethod
    def of_file(cls, workflow_file: Path) -> Self:
        folder = workflow_file.absolute().parent.resolve()
        return cls(str(folder), str(project_root(folder)))

    @property
    def path(self) -> Path:
        """Where its programs start."""
        return Path(self.folder or ".")

    @property
    def home(self) -> str | None:
        """What tells one project from another."""
        return self.project or self.folder

    def moved_to(self, project: Path) -> Self:
        """The same workflow in another copy of its project."""
        if self.folder is None or self.project is None:
            return self
        folder = project / Path(self.folder).relative_to(self.project)
        return replace(self, folder=str(folder), project=str(project))

    def of_part(self, path: str) -> Self:
        """Of the used workflow at this path, which is empty for the plan's own."""
        if not (path and self.folder):
            return self
        return replace(self, folder=os.path.normpath(Path(self.folder, path).parent))

    def to_json(self) -> JsonObject:
        fields = {"folder": self.folder, "project": self.project, "code": dict(self.code)}
        return {name: value for name, value in fields.items() if value}

    @classmethod
    def from_json(cls, fields: JsonObject) -> Self:
        return cls(
            fields.get("folder"), fields.get("project"), tuple(fields.get("code", {}).items())
        )
