"""Reports each route of untrusted text once, at its effect."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from realm_compiler.files.lock import read_pins
from realm_compiler.files.origin import Origin
from realm_compiler.files.places import Places
from realm_compiler.program.plan import Plan, Step
from realm_compiler.taint.effects import Effect, effects_of
from realm_compiler.taint.steps import ERROR_OF_RUN, Flows
from realm_compiler.taint.values import Value
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.source import Source

Reader = Callable[[Path, str], Source]

_MOST_HOPS = 10
_IN_FINALIZER = "Narrow the field to an enum or a number, with 'returns' on its step."
_OF_ERROR = "An error may quote it. Send 'run.error.code' and 'run.error.step' instead."
_TO_ACCEPT = "To accept the route, end this line with '# realm: ignore[UNTRUSTED_FLOW]'."


def open_routes(
    plan: Plan, origin: Origin, places: Places, read: Reader, is_asked: bool
) -> list[Diagnostic]:
    """Give those that no comment accepts. `read` reads the lock files.

    An audit that `is_asked` for warns. Otherwise it gives an error for each route that a webhook
    opens: all of them if it starts the run, and else those that begin at an event.
    """
    pins = {
        path: read_pins(origin.of_part(path).path, part.id, read)
        for path, part in plan.parts.items()
    }
    flows, routes = Flows(plan, pins, not (is_asked or plan.has_webhook)), _Routes()
    found: dict[object, Diagnostic] = {}
    for step in plan.step_list:
        for effect in effects_of(flows, step):
            name = places.written_name(step)
            key = plan.path_of(step.name), effect.name, effect.keys[0] == "mcp_servers" or name
            fault = None if key in found else _fault(flows, step, name, effect, routes)
            if fault and (placed := places.placed(fault, step, effect.keys)):
                found[key] = replace(placed, severity="warn") if is_asked else placed
    return list(found.values())


def _fault(
    flows: Flows, step: Step, name: str, effect: Effect, routes: "_Routes"
) -> Diagnostic | None:
    unapproved = ~flows.approved[step.name]
    shaped = {key: value for key, value in effect.inputs.items() if value.makers & unapproved}
    if not shaped:
        return None
    route = [*routes.to(next(iter(shaped.values())), unapproved), effect.name]
    arguments = f"argument{'s' * (len(shaped) > 1)}: {', '.join(shaped)}"
    hint = _OF_ERROR if ERROR_OF_RUN in route else _is_late(step, effect) and _IN_FINALIZER
    return Diagnostic(
        Code.UNTRUSTED_FLOW,
        f"Step '{name}': untrusted text can shape {effect.name} ({arguments}) with no person "
        f"between: {' → '.join(route)}",
        f"{hint or effect.hint} {_TO_ACCEPT}",
        step=name,
        details={"route": route, "arguments": list(shaped)},
    )


def _is_late(step: Step, effect: Effect) -> bool:
    """No person can be asked in a finalizer."""
    return step.is_finalizer and "confirm" in effect.hint


class _Routes:
    """Remembers each value's route, so that a long chain of effects is walked once."""

    def __init__(self) -> None:
        self._known: dict[tuple[Value, int], tuple[str, ...]] = {}

    def to(self, value: Value, wanted: int) -> tuple[str, ...]:
        walked: list[tuple[Value, int]] = []
        for key in _back_from(value, wanted):
            if key in self._known:
                break
            walked.append(key)
        route = self._known.get(key, ())
        for key in reversed(walked):
            if (label := key[0].label) and route[-1:] != (label,):
                route = (*route, label)
            if len(route) > _MOST_HOPS:
                route = (*route[:3], "…", *route[4 - _MOST_HOPS :])
            self._known[key] = route
        return route


def _back_from(value: Value, wanted: int) -> Iterator[tuple[Value, int]]:
    """Each value on the way, with the number of the step whose text is being followed."""
    while True:
        makers = value.makers & wanted or value.makers
        yield value, makers.bit_length()
        wanted = 1 << makers.bit_length() >> 1
        tainted = [each for each in value.sources if each.makers]
        if not tainted:
            return
        value = next((each for each in tainted if each.makers & wanted), tainted[0])
