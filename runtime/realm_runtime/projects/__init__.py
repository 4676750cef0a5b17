"""What a project gives its workflows: realm.yaml, variables, folders, handlers and adapters."""

from realm_runtime.projects.project import Project
from realm_runtime.projects.projects import Projects
from realm_runtime.projects.values import Extensions

__all__ = ["Extensions", "Project", "Projects"]
