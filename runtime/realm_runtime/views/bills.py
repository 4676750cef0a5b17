"""What many runs cost, by workflow, model or step."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, TypeAlias

from realm_compiler.program.names import unnumbered
from realm_grammar.values import JsonObject
from realm_runtime.interpreter.events import Entry, ModelReplied
from realm_runtime.views.cost import Spending

By: TypeAlias = Literal["workflow", "model", "step"]


def bill(replies: Iterable[tuple[str, str, Entry]], by: By) -> list[JsonObject]:
    """The dearest first. `replies` have their run's id and their workflow's."""
    spent, runs = defaultdict[str, Spending](Spending), defaultdict[str, set[str]](set)
    for run_id, workflow_id, entry in replies:
        key, reply = workflow_id, entry.event
        assert isinstance(reply, ModelReplied)
        if by == "model":
            key = f"{reply.provider}:{reply.requested_model or reply.model}"
        elif by == "step":
            key += f"/{unnumbered(reply.step)}"
        spent[key].add([entry])
        runs[key].add(run_id)
    order = sorted(spent, key=lambda key: (-spent[key].priced_usd, key))
    return [{"key": key, "runs": len(runs[key]), **spent[key].to_json()} for key in order]
