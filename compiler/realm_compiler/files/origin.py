"""Where a plan was found. It is kept beside the plan, so that moving a file changes no digest."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from realm_compiler.files.project import project_root, real_path
from realm_grammar.values import JsonObject

_TEXTS = ("folder", "project", "name", "started_in", "server", "file")


@dataclass(frozen=True, slots=True)
class Origin:
    """All are empty for a plan that no file holds."""

    folder: str | None = None
    project: str | None = None
    code: tuple[tuple[str, str], ...] = ()
    """The path in the project and the SHA-256 of each file of its code."""
    name: str | None = None
    """This is the project's name, from realm.yaml."""
    env_files: tuple[str, ...] = ()
    started_in: str | None = None
    """The caller's folder, from which the path of an attachment may start."""
    server: str | None = None
    """The identity of the project of the MCP server through which it came."""
    file: str | None = None
    """This is the name of the workflow's file in `folder`."""
    is_bound: bool = False
    """It is a run's, so its project is not looked for again."""

    @classmethod
    def of_file(cls, workflow_file: Path) -> Self:
        return replace(cls.of_folder(real_path(workflow_file.parent)), file=workflow_file.name)

    @classmethod
    def of_folder(cls, folder: Path) -> Self:
        return cls(str(folder), str(project_root(folder)))

    @property
    def path(self) -> Path:
        """The workflow's programs start in this folder."""
        return Path(self.folder or ".")

    @property
    def identity(self) -> str | None:
        return self.name or self.project

    def is_of(self, other: "Origin") -> bool:
        """Whether both are of one project, which may have been given its name since."""
        if self.name and other.name:
            return self.name == other.name
        # Earlier releases recorded the workflow's folder where another project was lent to it.
        is_lent = (each.project == each.folder and not each.name for each in (self, other))
        is_same_file = bool(self.folder) and self.folder == other.folder
        return self.project == other.project or (is_same_file and any(is_lent))

    def has_environment_of(self, other: "Origin") -> bool:
        """Whether both began with the same --env-file, in whichever copy of the project."""
        return self.moved_to(Path()).env_files == other.moved_to(Path()).env_files

    def is_like(self, other: "Origin") -> bool:
        return self.is_of(other) and self.has_environment_of(other)

    def moved_to(self, project: Path) -> Self:
        """The same workflow in another copy of its project."""

        def moved(path: str) -> str:
            is_inside = self.project and Path(path).is_relative_to(self.project)
            return str(project / os.path.relpath(path, self.project)) if is_inside else path

        return replace(
            self,
            folder=self.folder and moved(self.folder),
            project=str(project),
            env_files=tuple(map(moved, self.env_files)),
            started_in=self.started_in and moved(self.started_in),
        )

    def of_part(self, path: str) -> Self:
        """Of the used workflow at this path, which is empty for the plan's own."""
        if not (path and self.folder):
            return self
        return replace(self, folder=os.path.normpath(Path(self.folder, path).parent))

    def to_json(self) -> JsonObject:
        fields: JsonObject = {name: getattr(self, name) for name in _TEXTS}
        fields |= {"code": dict(self.code), "env_files": list(self.env_files)}
        return {name: value for name, value in fields.items() if value}

    @classmethod
    def from_json(cls, fields: JsonObject) -> Self:
        texts: JsonObject = {name: fields.get(name) for name in _TEXTS}
        code, env_files = tuple(fields.get("code", {}).items()), tuple(fields.get("env_files", ()))
        return cls(code=code, env_files=env_files, **texts)
