"""Drives runs in the background: in this process, or in workers that Temporal hands them to."""

from typing import TYPE_CHECKING

from realm_runtime.engine import Engine
from realm_runtime.system import settings

if TYPE_CHECKING:
    from realm_runtime.dispatch.temporal import TemporalDispatcher


def temporal_dispatcher(engine: Engine) -> "TemporalDispatcher | None":
    """None unless the environment names a Temporal server."""
    if not engine.environ.get("REALM_TEMPORAL_ADDRESS"):
        return None
    with settings.cluster_extra("REALM_TEMPORAL_ADDRESS"):
        from realm_runtime.dispatch.temporal import TemporalDispatcher
    return TemporalDispatcher(engine)
