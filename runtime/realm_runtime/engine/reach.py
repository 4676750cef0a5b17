"""Which runs and workflows an MCP server shows to its assistants."""

from dataclasses import dataclass
from pathlib import Path

from realm_compiler.files.origin import Origin
from realm_compiler.files.project import marked_root
from realm_runtime.interpreter.events import RunStarted
from realm_runtime.system.settings import is_over_mcp


@dataclass(frozen=True, slots=True)
class Reach:
    home: Origin
    """This is the server's own project."""
    is_stated: bool
    """It has a realm.yaml or was named, and is not merely where the client started the server."""
    has_all_runs: bool = False

    def has_run(self, start: RunStarted) -> bool:
        origin = Origin.from_json(start.origin)
        if self.has_all_runs or (origin.server and origin.is_of(self.home)):
            return True
        # Earlier releases did not record the server.
        began_over_mcp = origin.server or is_over_mcp(start.actor)
        return bool(began_over_mcp) and self.has_workflow(origin)

    def has_workflow(self, origin: Origin) -> bool:
        if self.has_all_runs or origin.server:
            return self.has_all_runs or origin.server in (self.home.name, self.home.project)
        if (
            not self.is_stated
            or origin.project in (None, self.home.project)
            or origin.is_of(self.home)
        ):
            return True
        return not origin.name and marked_root(Path(origin.project or "")) is None
