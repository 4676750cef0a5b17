"""`with` gives a used workflow the params that it takes."""

from collections.abc import Iterator

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.analysis.maps import map_type
from realm_compiler.declarations.parts import DeclaredStep
from realm_compiler.program.plan import Plan
from realm_compiler.program.reads import reads
from realm_compiler.schemas import violations
from realm_compiler.schemas.defaults import with_defaults
from realm_compiler.schemas.types import Type
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.input_maps import Fixed, MapFault, parse_value
from realm_grammar.spelling import nearest


def check_with(workflow: Analysed) -> Iterator[Diagnostic]:
    for step in workflow.steps.values():
        is_sound = not (step.damaged or any(isinstance(leaf, MapFault) for leaf in step.map_leaves))
        if step.role == "with" and step.used and is_sound:
            params = workflow.used_types[step.used.path][0]
            yield from _check(workflow, step, step.used.workflow, params)


def _params_taken(used: Plan, params: Type) -> tuple[list[str], bool]:
    """The params that a workflow declares or else reads, and whether it may use others too."""
    if params.names:
        return list(dict.fromkeys([*params.names, *params.required])), params.admits_others
    read = [each for step in (*used.step_list, used.result) for each in reads(used, step)]
    paths = [each.path for each in read if each.source == "params"]
    is_shown_all = any(s.execution == "agent" and s.prompt is None for s in used.step_list)
    names = {*params.required, *(path[0] for path in paths if path)}
    return sorted(names), is_shown_all or () in paths


def _check(
    workflow: Analysed, step: DeclaredStep, used: Plan, params: Type
) -> Iterator[Diagnostic]:
    given = step.fields.output_map or {}
    meant = set(given)
    known, takes_others = _params_taken(used, params)
    for name, written in given.items():
        place, wanted = step.place("with", name, on_key=True), params.member(name)
        guess = None if name in known else nearest(name, known)
        is_taken = name in known or (takes_others and (not guess or guess in given))
        if wanted is None or not is_taken:
            meant.add(guess or name)
            listed = f"It has {', '.join(known)}. " if known else ""
            hint = f"{listed}Remove '{name}', or declare it in that workflow's 'params_schema'."
            message = f"'{used.id}' has no param '{name}'"
            yield step.fault(Code.UNKNOWN_PARAM, place, message, hint, guess)
        elif not (found := map_type(workflow, step, "with", written)).kinds & wanted.type.kinds:
            message = (
                f"the param '{name}' of '{used.id}' is {wanted.type}, but 'with' gives {found}"
            )
            yield step.fault(Code.WRONG_TYPE, step.place("with", name), message, "Give it that.")
        elif isinstance(fixed := parse_value(written), Fixed) and used.params_schema:
            for violation in violations(used.params_schema, {name: fixed.value}):
                if violation.to_json()["instancePath"]:
                    message = f"'with' does not fit the params of '{used.id}': {violation}"
                    yield step.fault(
                        Code.INVALID_VALUE, step.place("with", name), message, "Correct it."
                    )
    defaults = with_defaults(used.params_schema, {})
    for name in (*params.required, *used.required_params):
        if name not in meant and name not in defaults:
            yield step.missing("with", name, because=f"'{used.id}' requires it")
