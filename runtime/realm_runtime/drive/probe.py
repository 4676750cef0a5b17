"""A probe checks a compiled workflow against its real tool servers and its project's code."""

import asyncio
import os
import shutil
import sys
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import redirect_stdout
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from realm_compiler.checks.pinned_tools import misfits
from realm_compiler.files.lock import PinnedTool, Pins
from realm_compiler.files.origin import Origin
from realm_compiler.files.places import as_written
from realm_compiler.files.suppression import is_silenced
from realm_compiler.frontends.reporting import in_order
from realm_compiler.pipeline import Compilation, compile_path, compile_source
from realm_compiler.program.actions import Service, Tool
from realm_compiler.program.plan import Plan, Step
from realm_compiler.program.settings import Sandbox
from realm_compiler.review.reach import known_params
from realm_compiler.schemas import violations
from realm_grammar.codes import Code as CompilerCode
from realm_grammar.diagnostics import Diagnostic, KeyPath, Place, RealmError
from realm_grammar.source import Source
from realm_grammar.spelling import nearest, suggest
from realm_grammar.values import JsonObject, thaw
from realm_grammar.yaml_syntax import parse_yaml
from realm_runtime.codes import Code
from realm_runtime.programs.arguments import Site
from realm_runtime.programs.commands import require_sandbox
from realm_runtime.projects import Extensions, Project, Projects
from realm_runtime.projects.protected import site_of
from realm_runtime.projects.values import Section
from realm_runtime.tools import ToolServers
from realm_runtime.tools.pins import Pin

Runner = Callable[[Coroutine[Any, Any, list[Diagnostic]]], list[Diagnostic]]

_NOT_PROVIDED = {"handlers": Code.HANDLER_NOT_PROVIDED, "adapters": Code.ADAPTER_NOT_PROVIDED}


def probe(
    compilation: Compilation,
    projects: Projects,
    *,
    origin: Origin | None = None,
    run: Runner = asyncio.run,
) -> Compilation:
    """No step runs and no tool is called. `origin` is for a plan that was not read from a file."""
    if (plan := compilation.plan) is None:
        return compilation
    project = projects.of(origin or Origin.of_file(compilation.path))
    params = known_params(plan, {})
    whole = _probed(compilation, plan.parts[""], params[""], project, "", projects, run)
    for path, part in list(plan.parts.items())[1:]:
        file = Path(os.path.normpath(compilation.path.parent / path))
        own = compile_path(file) if compilation.source else replace(compilation, plan=part)
        used = _probed(
            own, (own.plan or part).parts[""], params[path], project, path, projects, run
        )
        new = [replace(d, file=str(file)) for d in used.diagnostics if d not in own.diagnostics]
        sources = {**whole.other_sources, **({str(file): own.source} if own.source else {})}
        whole = replace(whole, diagnostics=(*whole.diagnostics, *new), other_sources=sources)
    refused = any(fault.severity == "error" for fault in whole.diagnostics)
    return replace(whole, plan=None if refused else plan)


def _probed(
    compilation: Compilation,
    plan: Plan,
    params: JsonObject,
    project: Project,
    path: str,
    projects: Projects,
    run: Runner,
) -> Compilation:
    """Probe one workflow, without those that it uses."""
    caller, project = project.origin, replace(project, origin=project.origin.of_part(path))
    redactor, environ = project.redactor, project.variables.values
    servers = ToolServers(
        plan.servers,
        site := site_of(project, plan),
        redactor,
        lambda *_: None,
        pinned_as=plan.id,
        params=params,
        caller=caller.path,
    )
    live: dict[str, Pin] = {}
    faults = [
        *run(_tool_faults(plan, servers, live)),
        *_project_faults(plan, project, projects),
        *_program_faults(plan, environ),
        *run(_sandbox_faults(plan, site)),
    ]
    tools = {label: PinnedTool(pin.redacted(redactor).definition) for label, pin in live.items()}
    if compilation.source is None:
        faults += _argument_faults(plan, tools)
    elif plan.servers:
        compilation = compile_source(compilation.source, Pins(tools, is_probed=True))

    document = parse_yaml(compilation.source or Source(compilation.path, ""))
    placed = (
        replace(fault, place=as_written(fault.place.path if fault.place else (), document.value))
        for fault in faults
    )
    found = [fault for fault in map(document.locate, placed) if not is_silenced(fault, document)]
    return replace(compilation, diagnostics=in_order([*compilation.diagnostics, *found]))


def _program_faults(plan: Plan, environ: Mapping[str, str]) -> Iterator[Diagnostic]:
    for step in plan.step_list:
        command, key = step.program, step.program_key
        if not command or "/" in (program := command.argv[0]) or "PATH" in command.env:
            continue
        if not shutil.which(program, path=environ.get("PATH")):
            message = f"Step '{step.name}': the program '{program}' is not on PATH"
            place, hint = Place(("steps", step.name, key)), "Install it where the run is executed."
            yield Diagnostic(
                Code.COMMAND_CANNOT_START, message, hint, "warn", place, step=step.name
            )


async def _sandbox_faults(plan: Plan, site: Site) -> list[Diagnostic]:
    """A confined server has shown that by starting. An empty sandbox stands for the steps'."""
    if step := next((it for it in plan.step_list if it.any_sandbox), None):
        try:
            await require_sandbox(site.confined(Sandbox(), str))
        except RealmError as error:
            place = Place(("steps", step.name, "sandbox" if step.sandbox else "tools"))
            return [replace(error.diagnostic, place=place, step=step.name)]
    return []


def _argument_faults(plan: Plan, tools: Mapping[str, PinnedTool]) -> Iterator[Diagnostic]:
    """This serves a plan without its file, whose paths have no types."""
    for step in plan.step_list:
        tool = tools.get(step.action.name) if isinstance(step.action, Tool) else None
        if tool and (schema := tool.input_schema):
            for misfit in misfits(schema, thaw(step.input_map or {})):
                yield Diagnostic(
                    CompilerCode.TOOL_ARGUMENT_MISFIT,
                    f"Step '{step.name}': the tool '{step.tool_labels[0]}' {misfit.message}",
                    suggest(misfit.guess, misfit.hint),
                    misfit.severity,
                    step=step.name,
                    did_you_mean=misfit.guess,
                )


async def _tool_faults(plan: Plan, servers: ToolServers, live: dict[str, Pin]) -> list[Diagnostic]:
    """Each tool that can be used is added to `live`."""
    async with servers:
        found = await asyncio.gather(
            *(_server_faults(plan, id, servers, live) for id in plan.servers)
        )
    return list(chain.from_iterable(found))


async def _server_faults(
    plan: Plan, server_id: str, servers: ToolServers, live: dict[str, Pin]
) -> list[Diagnostic]:
    """A server that cannot start is reported once, not for each of its tools."""
    faults: list[Diagnostic] = []
    for step in plan.step_list:
        for label in (label for label in step.served_tools if label.partition(":")[0] == server_id):
            try:
                await servers.specs(step.name, [label])
                live |= await servers.pins(step.name, [label], {})
            except RealmError as error:
                place = Place(("mcp_servers", server_id, "id"))
                if error.code == Code.ARGUMENT_REFUSED:
                    hint = (
                        "Give the param a default, or check its tools with 'realm lock --params'."
                    )
                    return [replace(error.diagnostic, hint=hint, severity="warn", place=place)]
                if error.code in (Code.MCP_CONNECTION_FAILED, Code.MCP_LOGIN_NEEDED):
                    return [*faults, *(replace(fault, place=place) for fault in error.diagnostics)]
                place = Place(("steps", step.name, "tools", label))
                faults += (replace(fault, place=place) for fault in error.diagnostics)
    return faults


def _project_faults(plan: Plan, project: Project, projects: Projects) -> Iterator[Diagnostic]:
    try:
        # What project code prints must not end up inside a report that programs read.
        with redirect_stdout(sys.stderr):
            loaded = projects.load(plan, project, placeholders=True)
    except RealmError as error:
        yield from error.diagnostics
        return
    yield from loaded.warnings
    for service in plan.service_list:
        path = ("services", service.name, "adapter")
        yield from _not_provided(loaded, "adapters", service.adapter, path)
    for step in plan.step_list:
        if handler := plan.handlers.get(step.name):
            path = ("steps", step.name, "handler")
            yield from _not_provided(loaded, "handlers", handler, path, step.name)
        if isinstance(step.action, Service):
            name = plan.services[step.action.name].adapter
            if name in loaded.adapters:
                yield from _call_faults(step, name, loaded.adapters[name])


def _not_provided(
    loaded: Extensions, section: Section, name: str, path: KeyPath, step: str | None = None
) -> Iterator[Diagnostic]:
    provided = loaded.handlers if section == "handlers" else loaded.adapters
    if name in provided or (section, name) in loaded.skipped:
        return
    subject = f"Step '{step}'" if step else f"Service '{path[1]}'"
    message = f"{subject}: the project provides no {section.removesuffix('s')} '{name}'"
    guess = nearest(name, provided)
    hint = suggest(guess, f"Add it to '{section}' in realm.yaml or in an extension.")
    code = _NOT_PROVIDED[section]
    yield Diagnostic(code, message, hint, "warn", Place(path), step=step, did_you_mean=guess)


def _call_faults(step: Step, name: str, adapter: object) -> Iterator[Diagnostic]:
    def fault(code: str, key: str, message: str, hint: str) -> Diagnostic:
        place = Place(("steps", step.name, key))
        return Diagnostic(code, f"Step '{step.name}': {message}", hint, place=place, step=step.name)

    if not callable(getattr(adapter, step.service_method, None)):
        message = f"the adapter '{name}' has no '{step.service_method}' method"
        hint = "Set service_method to one that it has."
        yield fault(Code.ADAPTER_OP_UNSUPPORTED, "service_method", message, hint)
    schema = getattr(adapter, "config_schema", None)
    if isinstance(schema, dict):
        for violation in violations(schema, thaw(step.config)):
            message = f"config does not fit the adapter '{name}': {violation}"
            hint = "Make it fit the adapter's config_schema."
            yield fault(Code.ADAPTER_VALIDATION_FAILED, "config", message, hint)
