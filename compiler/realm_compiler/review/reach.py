"""What a plan can do: in which order, with which variables, and how often at most."""

import re
from dataclasses import dataclass

from realm_compiler.plan import Plan, Step, ToolServer

VARIABLE_REFERENCE = re.compile(r"\$\{([^}]+)\}")


@dataclass(frozen=True, slots=True)
class WorstCase:
    """The most calls that one run can make."""

    tool_calls: int
    service_calls: int
    handler_calls: int
    agent_answers: int


def worst_case(plan: Plan) -> WorstCase:
    """Every step counts, even those whose conditions exclude each other."""
    steps = plan.step_list
    return WorstCase(
        # An agent step's `retry` repeats model requests, never tool calls.
        tool_calls=sum(runs(s) * s.max_tool_calls for s in steps if s.tools)
        + sum(_calls(s) for s in steps if s.tool),
        service_calls=sum(_calls(step) for step in steps if step.uses_service),
        handler_calls=sum(_calls(step) for step in steps if step.handler),
        agent_answers=sum(runs(step) for step in steps if step.execution == "agent"),
    )


def runs(step: Step) -> int:
    return step.max_items if step.for_each else 1


def attempts(step: Step) -> int:
    return step.retry.max_attempts if step.retry else 1


def _calls(step: Step) -> int:
    return runs(step) * attempts(step)


def finalizers(plan: Plan) -> list[str]:
    return [step.name for step in plan.step_list if step.execution == "finalizer"]


def waves(plan: Plan) -> list[list[str]]:
    """Each step but the finalizers, in the first wave that follows all its dependencies."""
    import networkx

    apart = set(finalizers(plan))
    ordered = (
        sorted(set(generation) - apart, key=plan.dag.position.__getitem__)
        for generation in networkx.topological_generations(plan.graph)
    )
    return [wave for wave in ordered if wave]


def server_variables(server: ToolServer) -> list[str]:
    """The environment variables that a server takes by `${NAME}`."""
    texts = (*server.env.values(), server.url, *server.headers.values())
    return sorted({name for text in texts for name in VARIABLE_REFERENCE.findall(text)})


def step_variables(plan: Plan, step: Step) -> list[str]:
    servers = {tool.partition(":")[0] for tool in step.tool_labels}
    return sorted({name for id in servers for name in server_variables(plan.servers[id])})
