"""Refuses a param that is a near miss of one that the workflow knows.

An open schema takes `dryRun`, and the run would then go ahead as if `dry_run` had not been given.
"""

from collections.abc import Collection, Iterator
from typing import TypeAlias

from realm_compiler.program.plan import Plan
from realm_compiler.program.reads import reads
from realm_compiler.program.resolving import Segments
from realm_compiler.schemas.types import Type
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.near_misses import SHORTEST_WITH_SLIP, is_slip, letters_of
from realm_grammar.values import Json, JsonObject
from realm_runtime.codes import Code

_Paths: TypeAlias = Collection[Segments]

_MOST_PLANS = 32
_read_by_plan: dict[str, _Paths] = {}


def misspelt_params(plan: Plan, params: Json) -> Diagnostic | None:
    if not (params and isinstance(params, dict)):
        return None
    declared, read = Type.of(plan.params_schema), _params_read(plan)
    misses = [*_respelt(params, declared, read), *_mistyped(params, declared, read)]
    if not misses:
        return None
    said = (f"It has no param '{given[:200]}': write '{meant}'." for given, meant in misses)
    return Diagnostic(
        Code.PARAM_UNKNOWN,
        f"Workflow '{plan.id}' was not started. {' '.join(said)}",
        "If you did mean another param, declare it under 'properties' in 'params_schema'.",
        did_you_mean=misses[0][1],
    )


def known_params(plan: Plan) -> list[str]:
    """List the params that the plan declares or reads."""
    return _known(Type.of(plan.params_schema), _params_read(plan))


def _known(declared: Type, read: _Paths) -> list[str]:
    return sorted({*declared.names, *declared.required, *(path[0] for path in read if path)})


def _respelt(
    given: JsonObject, declared: Type, read: _Paths, prefix: str = ""
) -> Iterator[tuple[str, str]]:
    """Names, at any depth, that differ from a known one only in case and separators."""
    known = _known(declared, read)
    if not known:
        return
    by_letters = {letters_of(name): name for name in known}
    for name, value in given.items():
        if name in known:
            member, inner = declared.member(name), {p[1:] for p in read if p[:1] == (name,)}
            if member and isinstance(value, dict):
                yield from _respelt(value, member.type, inner, f"{prefix}{name}.")
        elif meant := by_letters.get(letters_of(str(name))):
            # Data from elsewhere may have both, as with `id` and `_id`.
            is_contradicted = not prefix and len(meant) >= SHORTEST_WITH_SLIP
            if meant not in given or (is_contradicted and given[meant] != value):
                yield prefix + name, prefix + meant


def _mistyped(given: JsonObject, declared: Type, read: _Paths) -> Iterator[tuple[str, str]]:
    """Names that are one slip of the hand away from a known one that was left out."""
    known = _known(declared, read)
    spellings = set(map(letters_of, known))
    left_out = [name for name in known if name not in given]
    takes_any = () in read or declared.admits_others
    for name in map(str, given):
        if letters_of(name) not in spellings:
            meant = next((each for each in left_out if is_slip(name, each, takes_any)), None)
            if meant:
                yield name, meant


def _params_read(plan: Plan) -> _Paths:
    """An empty path stands for all of them. A batch asks this once for each of its items."""
    if (found := _read_by_plan.get(plan.digest)) is None:
        of_steps = (read for step in (*plan.step_list, plan.result) for read in reads(plan, step))
        found = {read.path for read in of_steps if read.source == "params"}
        if len(_read_by_plan) >= _MOST_PLANS:
            _read_by_plan.clear()
        _read_by_plan[plan.digest] = found
    return found
