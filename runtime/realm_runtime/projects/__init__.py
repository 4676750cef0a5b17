"""What a project gives its workflows: realm.yaml, secrets, handlers and adapters."""

from realm_runtime.projects.projects import Projects
from realm_runtime.projects.values import Project

__all__ = ["Project", "Projects"]
