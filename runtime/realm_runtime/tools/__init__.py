"""Tool servers: starting them, offering their tools to a model and calling them."""

from realm_runtime.tools.faults import ServerFault
from realm_runtime.tools.results import ToolOutcome
from realm_runtime.tools.servers import ToolServers

__all__ = ["ServerFault", "ToolOutcome", "ToolServers"]
