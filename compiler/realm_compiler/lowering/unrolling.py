"""Writes a group out as a static graph.

The join `polish.0` opens the group `polish`, and the last join is `polish` itself. Round 2 of a
`repeat` has its steps as `polish.2.<step>`, and then the join `polish.2`, which gathers their
outputs. The steps of any other group are there once, as `polish.<step>`, for all its elements.
"""

import posixpath
from collections.abc import Iterator, Sequence

from realm_compiler.program.names import Scope, join_of, scopes_of
from realm_compiler.program.plan import Plan, Step, Used
from realm_compiler.program.settings import Round
from realm_grammar.values import JsonObject


def unrolled(entry: Step, body: Sequence[Step], end: Step, rounds: int | None) -> Iterator[Step]:
    """`body` has the steps of inner groups too, already written out."""
    group = end.name
    yield entry.model_copy(update={"execution": "join", "round": Round(group=group, number=0)})
    if rounds is None:
        yield from (*body, end.model_copy(update={"execution": "join"}))
    for number in range(1, (rounds or 0) + 1):
        round, scope = Round(group=group, number=number), Scope(group, number)

        def in_round(name: str, scope: Scope = scope, number: int = number) -> str:
            own = name.removeprefix(f"{group}.")
            return join_of(group, number - 1) if name == entry.name else scope.member(own)

        for step in (step.renamed(in_round) for step in body):
            is_own = not step.is_join and scopes_of(step.name)[0] == scope
            yield step.model_copy(update={"round": round}) if is_own else step
        is_last = number == rounds
        yield end.model_copy(
            update={
                "name": group if is_last else join_of(group, number),
                "execution": "join",
                "depends_on": tuple(map(in_round, end.depends_on)),
                "round": round,
                "outputs": end.outputs if is_last else None,
            }
        )


def steps_within(group: str, opener: str, used: Used) -> Iterator[Step]:
    """A used workflow's steps as those of a group. Its first steps wait for `opener`."""
    for step in used.workflow.step_list:
        own = step.renamed(Scope(group).member)
        update = {
            "depends_on": own.depends_on or (opener,),
            "uses": _seen_by_caller(step.uses, used),
        }
        yield own.model_copy(update=update)


def heads_of(used: Used) -> dict[str, Plan]:
    """The workflow and all that it uses in turn, without their steps, by their paths."""
    bare: JsonObject = {"step_list": (), "used": (), "trigger": None, "events": {}}
    head = Plan.from_json(used.workflow.to_json() | bare)
    return {used.path: head} | {
        _seen_by_caller(each.path, used) or "": each.workflow for each in used.workflow.used
    }


def _seen_by_caller(path: str | None, used: Used) -> str | None:
    return path and posixpath.normpath(posixpath.join(posixpath.dirname(used.path), path))
