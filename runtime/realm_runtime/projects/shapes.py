"""Whether an object can serve as a handler or an adapter."""

from collections.abc import Callable, Iterator, Set
from inspect import getattr_static
from typing import Any, get_args

from realm_compiler.program.plan import Plan
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.spelling import nearest, suggest
from realm_grammar.vocabulary import ServiceMethod
from realm_runtime.codes import Code as RunCode
from realm_runtime.projects.values import Section

_ADAPTER_METHODS = get_args(ServiceMethod)


def entry_point(handler: Any) -> Callable[..., Any]:
    function: Callable[..., Any] = getattr(handler, "execute", handler)
    return function


def shape_faults(section: Section, name: str, made: object, plan: Plan) -> Iterator[Diagnostic]:
    subject = f"The {section.removesuffix('s')} '{name}'"
    if isinstance(made, type) and not _is_static(made, section):
        yield _invalid(f"{subject} is a class.", f"Give an instance: {made.__name__}().")
    elif section == "adapters":
        yield from _adapter_faults(subject, made)
    elif not callable(entry_point(made)):
        message = f"{subject} cannot be called: it is of type {type(made).__name__}."
        yield _invalid(
            message, "Give a function of (params, context), or an object with 'execute'."
        )
    elif name in plan.handlers.values():
        yield from _resource_faults(subject, getattr(made, "uses_resources", None), plan)
    if isinstance(own := getattr(made, "id", name), str) and own != name:
        message, hint = f"{subject} has the id '{own}'.", f"Workflows know it as '{name}'."
        yield Diagnostic(RunCode.EXTENSION_ID_MISMATCH, message, hint, "warn")


def _is_static(made: type, section: Section) -> bool:
    names = ("execute",) if section == "handlers" else _ADAPTER_METHODS
    return any(isinstance(getattr_static(made, n, None), staticmethod | classmethod) for n in names)


def _adapter_faults(subject: str, adapter: object) -> Iterator[Diagnostic]:
    if not any(callable(getattr(adapter, name, None)) for name in _ADAPTER_METHODS):
        message = f"{subject} has none of the methods {', '.join(_ADAPTER_METHODS)}."
        yield _invalid(message, "Give an object with at least one of them.")
    if (schema := getattr(adapter, "config_schema", None)) is not None:
        from realm_compiler.schemas import schema_faults

        for fault in schema_faults(schema):
            if fault.severity == "error":
                message = f"{subject} has an invalid config_schema: {fault.message}"
                yield _invalid(message, fault.hint or "Correct the schema.")


def _resource_faults(subject: str, names: object, plan: Plan) -> Iterator[Diagnostic]:
    if names is None:
        return
    if not (isinstance(names, list | tuple | Set) and all(isinstance(n, str) for n in names)):
        yield _invalid(f"{subject} has an invalid uses_resources.", "Make it a list of step names.")
        return
    for name in sorted(set(names) - {*plan.steps, "$settlement"}):
        guess = nearest(name, plan.steps)
        message = f"{subject} lists '{name}' in uses_resources, but '{plan.id}' has no such step."
        hint = suggest(guess, "Add the step, or take it off the list.")
        yield Diagnostic(Code.UNKNOWN_STEP, message, hint, did_you_mean=guess)


def _invalid(message: str, hint: str) -> Diagnostic:
    return Diagnostic(RunCode.EXTENSION_INVALID, message, hint)
