"""Which run a new one takes work from, and what it inherits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import getitem
from typing import TYPE_CHECKING

from realm_compiler.files.origin import Origin
from realm_compiler.program.names import Work, as_planned, names_for
from realm_compiler.program.plan import Plan
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.spelling import nearest, suggest
from realm_grammar.values import Json, JsonObject, thaw
from realm_runtime.codes import Code
from realm_runtime.interpreter.events import DriveStarted, Inherited, RunStarted
from realm_runtime.interpreter.legality import why_revised
from realm_runtime.interpreter.marks import Marks
from realm_runtime.reuse.ledger import Ledger, ledger_of

if TYPE_CHECKING:
    from realm_runtime.engine.engine import Engine


@dataclass(frozen=True, slots=True)
class Reuse:
    """What a person asked for."""

    run_id: str
    from_step: str | None = None
    redo: Sequence[str] = ()
    keep: Sequence[str] = ()
    is_retry: bool = False
    continues: bool = False


@dataclass(frozen=True, slots=True)
class Inheritance:
    asked: Reuse
    ledger: Inherited
    ends: tuple[str, int] | None
    """The run whose place the new one takes, and its last entry. A preview ends none."""
    marks: Marks
    drive: DriveStarted | None
    """The new run keeps its model and its limits."""
    origin: Origin
    pins: Mapping[str, str]
    """What it takes over was done under these settings."""

    def require_of(self, origin: Origin) -> None:
        if not (origin.is_bound or origin.is_of(self.origin)):
            message = f"Run '{self.asked.run_id}' is of another project, {self.origin.identity}."
            raise refused(message, "Reuse it there. A project that moves needs a 'name'.")


def inheritance(engine: "Engine", reuse: Reuse, plan: Plan) -> Inheritance:
    """Effects come from the latest run that took this one's place, so that none is overlooked."""
    require_known(plan, reuse.redo, reuse.keep)
    require_known(plan, [reuse.from_step] if reuse.from_step is not None else [], with_groups=True)
    with engine.read(reuse.run_id) as named:
        start, marks = named.start, named.marks.copy()
        drive = named.last_drive
        if drive and named.plan.limits != plan.limits:  # An edit of the file is the later word.
            drive = replace(drive, limits=None, is_unlimited=False)
    if start.workflow_id != plan.id:
        message = f"Run '{start.run_id}' is of the workflow '{start.workflow_id}', not '{plan.id}'."
        raise refused(message, f"Find one with: realm run list --workflow {plan.id}")
    if start.is_eval:
        message = f"Run '{start.run_id}' is an eval's, so its results may be mocks."
        raise refused(message, "Name a real run.")
    run_id = start.run_id
    while later := _successor(engine, run_id):
        run_id = later
    with engine.read(run_id) as latest:
        ends, live = (latest.run_id, latest.last.seq), engine.live_fences(latest.run_id)
        pins = latest.pinned_settings
        if any(claim.fence in live for claim in latest.claims.values()):
            raise refused(f"Run '{latest.run_id}' is being executed.", "Let it end, or stop it.")
    ledger = ledger_of_run(engine, ends[0])
    if ends[0] != start.run_id:
        ledger.with_answers_of(ledger_of_run(engine, start.run_id))
    inherited, origin = ledger.to_event(plan, reuse.from_step), Origin.from_json(start.origin)
    return Inheritance(reuse, inherited, ends, marks, drive, origin, pins)


def ledger_of_run(engine: "Engine", run_id: str | None) -> Ledger:
    """A run of an earlier release carries none of its sources', so they are read too."""
    run_ids, inherited = [], None
    while run_id and not inherited:
        if not engine.has_run(run_id):
            message = f"Run '{run_id}' was reused, and has been purged. What it did is not known."
            raise refused(message, "End the run that reused it with 'realm run abandon'.")
        run_ids.append(run_id)
        with engine.read(run_id) as run:
            run_id, inherited = run.start.reuses, run.inherited
    ledger = Ledger.from_event(inherited)
    for each in reversed(run_ids):
        with engine.read(each) as run:
            ledger = ledger_of(run, ledger)
    return ledger


def _successor(engine: "Engine", run_id: str) -> str | None:
    """A run has no link if an earlier release reused it, or if it came back from a backup."""
    link = engine.successor(run_id)
    if link and not link.is_reuse:
        raise RealmError(why_revised(run_id, link))
    if link and not engine.has_run(link.run_id):
        message = f"Run '{link.run_id}' took over from '{run_id}', and has been purged."
        raise refused(message, "What it did is not known. Name a later run, or start afresh.")
    return link.run_id if link else engine.last_reuse_of(run_id)


def require_known(plan: Plan, *names: Sequence[str], with_groups: bool = False) -> None:
    """No name may be misspelt, or stand in two of the lists."""
    steps = (step for step in plan.step_list if with_groups or not step.is_join)
    known = {alias for step in steps for alias in names_for(step.name)}
    for name in (name for each in names for name in each):
        if name not in known and as_planned(Work.parse(name).step) not in known:
            hint = suggest(nearest(name[:200], known), "See its steps with 'realm compile'.")
            raise refused(f"The workflow has no step '{name[:200]}'.", hint)
        if sum(name in each for each in names) > 1:
            raise refused(f"'{name}' cannot be both done again and kept.", "Name it once.")


def refused(message: str, hint: str) -> RealmError:
    return RealmError(Diagnostic(Code.REUSE_REFUSED, message, hint))


def filled_in(given: Json, params: Json) -> Iterator[list[str | int]]:
    """The paths that only `params` has."""
    if given is params or not isinstance(given, dict | list):
        return
    for key, value in params.items() if isinstance(given, dict) else enumerate(params):
        if isinstance(given, dict) and key not in given:
            yield [key]
        else:
            yield from ([key, *rest] for rest in filled_in(given[key], value))


def params_as_given(start: RunStarted) -> JsonObject:
    """Without the defaults, which the workflow may have changed."""
    params: JsonObject = thaw(start.params)
    for *way, last in start.defaults or ():
        holder: Json = reduce(getitem, way, params)
        del holder[last]
    return params
