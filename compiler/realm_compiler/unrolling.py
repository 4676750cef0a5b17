"""Writes a `repeat` group out as a static graph.

Round 2 of the group `polish` has its steps as `polish.2.<step>`, and then the join `polish.2`,
which gathers their outputs. `polish.0` opens the group, and the last join is `polish` itself.
"""

from collections.abc import Iterator, Sequence

from realm_compiler.names import join_of, member_of, own_name
from realm_compiler.plan import Round, Step


def unrolled(entry: Step, members: Sequence[Step], end: Step, rounds: int) -> Iterator[Step]:
    group = end.name
    yield entry.model_copy(update={"execution": "join", "round": Round(group=group, number=0)})
    for number in range(1, rounds + 1):
        round, before = Round(group=group, number=number), join_of(group, number - 1)
        renamed = {m.name: member_of(group, own_name(m.name), number) for m in members}
        renamed[entry.name] = before
        for member in members:
            yield member.model_copy(
                update={
                    "name": renamed[member.name],
                    "depends_on": tuple(renamed[other] for other in member.depends_on),
                    "round": round,
                }
            )
        yield end.model_copy(
            update={
                "name": group if number == rounds else join_of(group, number),
                "execution": "join",
                "depends_on": tuple(renamed[other] for other in end.depends_on),
                "round": round,
            }
        )
