"""`with` gives a used workflow the params that it takes."""

from collections.abc import Iterator

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.analysis.maps import map_type
from realm_compiler.declared import DeclaredStep
from realm_compiler.plan import Plan
from realm_compiler.schemas import violations
from realm_compiler.schemas.defaults import with_defaults
from realm_compiler.schemas.types import Type
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.input_maps import MapFault
from realm_grammar.spelling import nearest


def check_with(workflow: Analysed) -> Iterator[Diagnostic]:
    for step in workflow.steps.values():
        is_sound = not (step.damaged or any(isinstance(leaf, MapFault) for leaf in step.map_leaves))
        if step.role == "with" and step.used and is_sound:
            params = workflow.used_types[step.used.path][0]
            yield from _check(workflow, step, step.used.workflow, params)


def _check(
    workflow: Analysed, step: DeclaredStep, used: Plan, params: Type
) -> Iterator[Diagnostic]:
    given = step.fields.output_map or {}
    meant = set(given)
    for name, written in given.items():
        place, wanted = step.place("with", name, on_key=True), params.member(name)
        if wanted is None or (params.names and name not in params.names):
            meant.add((guess := nearest(name, params.names)) or name)
            message, hint = (
                f"'{used.id}' has no param '{name}'",
                f"It has {', '.join(params.names)}.",
            )
            yield step.fault(
                Code.UNKNOWN_PARAM, place, message, hint, guess, "warn" if wanted else "error"
            )
        elif not (found := map_type(workflow, step, "with", written)).kinds & wanted.type.kinds:
            message = (
                f"the param '{name}' of '{used.id}' is {wanted.type}, but 'with' gives {found}"
            )
            yield step.fault(Code.WRONG_TYPE, step.place("with", name), message, "Give it that.")
        elif isinstance(written, dict) and "$literal" in written and used.params_schema:
            for violation in violations(used.params_schema, {name: written["$literal"]}):
                if violation.to_json()["instancePath"]:
                    message = f"'with' does not fit the params of '{used.id}': {violation}"
                    yield step.fault(
                        Code.INVALID_VALUE, step.place("with", name), message, "Correct it."
                    )
    defaults = with_defaults(used.params_schema, {})
    for name in (*params.required, *used.required_params):
        if name not in meant and name not in defaults:
            yield step.missing("with", name, because=f"'{used.id}' requires it")
