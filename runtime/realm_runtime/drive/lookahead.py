"""Finds, before a model is paid, that a later file or request is sure to fail."""

from collections.abc import Iterator
from functools import partial

from realm_compiler.program import actions
from realm_compiler.program.plan import Plan, Step
from realm_compiler.program.reads import mapped_reads
from realm_compiler.program.resolving import Names
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import Json
from realm_grammar.vocabulary import ONLY_AFTER_SUCCESS
from realm_runtime.adapters.contract import StepError
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.maps import mapped
from realm_runtime.interpreter.state import RunState
from realm_runtime.system.threads import in_thread
from realm_runtime.workers.auto.files import Files
from realm_runtime.workers.auto.requests import require_variables
from realm_runtime.workers.ledger import Ledger
from realm_runtime.workers.workspaces import Workspaces

_CHECKED = (actions.Read, actions.Write, actions.Http)


async def check_ahead(plan: Plan, ledger: Ledger, workspaces: Workspaces) -> None:
    """Raises RealmError, which leaves the run open."""
    if not any(isinstance(step.action, actions.Data) for step in plan.step_list):
        return
    for step, path in await ledger.read(lambda run: list(_ahead(run))):
        files = Files(workspaces.project, step, plan.path_of(step.name))
        try:
            if step.request:
                require_variables(step.request, step.name, workspaces.variables())
            elif isinstance(step.action, actions.Write):
                await in_thread(partial(files.to_write, path))
            else:
                await in_thread(partial(files.content, path))
        except StepError as error:
            message = workspaces.project.redactor.text(f"Step '{step.name}' would fail. {error}")
            raise RealmError(
                Diagnostic(str(error.code), message, "It was found before the next model request.")
            ) from None


def _ahead(run: RunState) -> Iterator[tuple[Step, Json]]:
    """Yield each step that a model could be asked before, with its path if it has one."""
    plan, dag = run.plan, run.plan.dag
    to_come = [step for step in plan.step_list if not run.status(step.name)]
    agents = [step.name for step in to_come if step.execution == "agent"]
    # After a pause another process may go on, and after an effect a file may be there.
    waits = (step for step in to_come if step.gate or isinstance(step.action, actions.Wait))
    pauses = sum(1 << dag.position[step.name] for step in waits)
    conditional = sum(1 << dag.position[step.name] for step in plan.step_list if step.when)
    changes = (s for s in to_come if s.tool_labels or s.program or s.writes_directly)
    doubts = sum(1 << dag.position[step.name] for step in changes)
    for step in (step for step in to_come if isinstance(step.action, _CHECKED)):
        way = dag.ancestor_bits(step.name) | 1 << dag.position[step.name]
        later = (plan.steps[name].trigger_rule for name in dag.dependents[step.name])
        is_provided_for = any(rule not in ONLY_AFTER_SUCCESS for rule in later)
        is_read = isinstance(step.action, actions.Read)
        is_provided_for |= step.is_finalizer and not step.request
        if way & (pauses | conditional) or is_provided_for or (is_read and way & doubts):
            continue
        if all(dag.is_ancestor(step.name, of=name) for name in agents):
            continue
        if step.request or (path := _known_path(run, step)):
            yield step, None if step.request else path


def _known_path(run: RunState, step: Step) -> Json:
    """A path that reads anything but params may yet turn out otherwise."""
    written = {"path": step.arguments["path"]}
    found = mapped_reads(Names.of(run.plan, step.name), "input_map", written)
    if any(read.source != "params" for read in found):
        return None
    return mapped(run, Work(step.name), written, "its path", "omit").get("path")
