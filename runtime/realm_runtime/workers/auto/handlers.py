"""A `handler` step calls a function of the project's."""

from collections.abc import Mapping
from functools import partial

from realm_compiler.program.actions import Handler
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import Json
from realm_runtime.adapters.contract import Action
from realm_runtime.codes import Code
from realm_runtime.projects.calling import call
from realm_runtime.workers.job import Job, Unable
from realm_runtime.workers.workspaces import Workspaces


async def prepare_handler(workspaces: Workspaces, job: Job, handler: Handler) -> Action:
    known, code = (await workspaces.extensions(job)).handlers, Code.ENGINE_HANDLER_NOT_REGISTERED
    return partial(call, provided(known, "handler", handler.name, code))


def provided(known: Mapping[str, Json], what: str, name: str, code: Code) -> Json:
    """Return the handler or adapter of this name. Raise Unable if the project has none."""
    if name in known:
        return known[name]
    hint = f"Add it to an extension's '{what}s' dict or to realm.yaml, then continue the run."
    details = {"requirement": {"kind": what, "name": name}}
    raise Unable(Diagnostic(code, f"The {what} '{name}' is not registered.", hint, details=details))
