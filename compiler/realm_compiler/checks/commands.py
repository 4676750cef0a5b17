"""What is filled into a command or a tool server's settings stays data, and can be filled in."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.checks.kinds import without_effect
from realm_compiler.checks.plain_texts import IF_MEANT
from realm_compiler.checks.shell_words import stray_operators, unfilled_variables
from realm_compiler.checks.templates import template_faults
from realm_compiler.declarations.long_names import Spelling
from realm_compiler.declarations.parts import DeclaredStep, Part
from realm_compiler.program.arguments import VARIABLE, runs_its_input, scripts
from realm_compiler.program.verbatim import is_verbatim, param_in
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath, ReplaceText
from realm_grammar.documents.sandbox import folder_texts
from realm_grammar.documents.steps import StepDocument
from realm_grammar.documents.workflow import ServerDocument
from realm_grammar.expressions import SyntaxFault
from realm_grammar.templates import Template, parse_template, uses
from realm_grammar.vocabulary import EDIT, SANDBOX_TOOLS

_AS_ARGUMENT = "Pass the value as an argument after the script, or in 'env', and read it there."
_OTHER_ROOT = re.compile(r"\{\{-?\s*(context\.resources|run\.\w+|item|env)\b")


def check_commands(workflow: Analysed) -> Iterator[Diagnostic]:
    for step in workflow.to_check:
        if step.fields.sandbox or step.built_in:
            yield from _check_sandbox(step)
        if not (texts := step.command_texts):
            continue
        argv = [keys for keys in texts if isinstance(keys[-1], int)]
        filled = {keys for keys in texts if _reads(step.templates[keys])}
        if argv:
            words = {keys: texts[keys] for keys in argv}
            yield from _check_code(step, words, filled)
            yield from unfilled_variables(step, words, [str(k[2]) for k in texts if k[1] == "env"])
            yield from stray_operators(step, words)
        if (stdin := ("command", "stdin")) in filled and runs_its_input([texts[k] for k in argv]):
            message = "a template in 'stdin' would be run by the shell"
            yield step.fault(Code.TEMPLATE_IN_PROGRAM, step.place(*stdin), message, _AS_ARGUMENT)
        env = {keys: text for keys, text in texts.items() if keys[1] == "env"}
        yield from _check_variables(step, env)


def check_server_settings(workflow: Analysed) -> Iterator[Diagnostic]:
    for server in workflow.servers:
        fields = server.fields
        argv: dict[KeyPath, str] = {("command",): fields.command or ""}
        argv |= {("args", index): word for index, word in enumerate(fields.args)}
        texts = argv | {("env", name): text for name, text in fields.env.items()}
        texts |= {("cwd",): fields.cwd or ""} | folder_texts(fields.sandbox)
        yield from _check_code(server, argv, {k for k in argv if param_in(argv[k]).search(argv[k])})
        yield from _check_variables(server, {k: texts[k] for k in texts.keys() - argv.keys()})
        yield from unfilled_variables(server, argv, fields.env)
        for keys, text in texts.items():
            yield from _check_params(workflow, server, keys, text)


def _check_sandbox(step: DeclaredStep) -> Iterator[Diagnostic]:
    sandbox, tools = step.fields.sandbox, set(step.built_in).intersection(SANDBOX_TOOLS)
    yield from _check_variables(step, folder_texts(sandbox))
    if step.damaged:
        return
    if sandbox and not (tools or step.command_texts):
        message = "'sandbox' has no effect without a 'command', a 'check' or a 'sandbox:' tool"
        hint = "A tool server takes its own 'sandbox', in mcp_servers. Python code cannot have one."
        yield without_effect(step, ("sandbox",), message, hint)
    if EDIT in tools and not (sandbox and sandbox.write):
        place = step.place("tools", step.tool_labels.index(EDIT))
        message = f"'{EDIT}' has no folder that it can change"
        yield step.fault(Code.MISSING_KEY, place, message, "Add 'sandbox: {write: [FOLDER]}'.")


def _reads(template: Template | SyntaxFault) -> bool:
    return isinstance(template, Template) and any(uses(template))


def _check_code(
    part: Part[Any], argv: Mapping[KeyPath, str], filled: set[KeyPath]
) -> Iterator[Diagnostic]:
    places, words = list(argv), list(argv.values())
    if places[0] in filled:
        message, hint = "the program's name cannot be a template", "Write the program itself."
        yield part.fault(Code.TEMPLATE_IN_PROGRAM, part.place(*places[0]), message, hint)
    elif not words[0] and isinstance(part, DeclaredStep):
        message, hint = "the program's name is empty", "Begin the list with the program."
        yield part.fault(Code.INVALID_VALUE, part.place(*places[0]), message, hint)
    for index, is_shell in scripts(words).items():
        if places[index] in filled:
            place, kind = part.place(*places[index]), "a shell's script" if is_shell else "code"
            message = f"a template in {kind} would let its value run as code"
            yield part.fault(Code.TEMPLATE_IN_PROGRAM, place, message, _AS_ARGUMENT)


def _check_variables(part: Part[Any], texts: Mapping[KeyPath, str]) -> Iterator[Diagnostic]:
    for keys, text in texts.items():
        for reference in VARIABLE.finditer(text):
            if re.search(r"[:=?+%#/$]", reference["name"]):
                message = f"'{reference[0]}' is not supported"
                place = part.place(*keys, offsets=reference.span())
                hint = "Write ${NAME}, which stops the step if it is unset, or ${NAME:-fallback}."
                fault = part.fault(Code.NOT_SUPPORTED, place, message, hint)
                if required := re.match(r"(\w+):?\?", reference["name"]):
                    fault = fault.fixed_by(ReplaceText(place, f"${{{required[1]}}}"))
                yield fault


def _check_params(
    workflow: Analysed, server: Part[ServerDocument], keys: KeyPath, text: str
) -> Iterator[Diagnostic]:
    hint = "A tool server's settings can read only 'params', as in '{{ params.folder }}'."
    besides_params = param_in(text).sub(lambda tag: " " * len(tag[0]), text)
    is_meant = is_verbatim(text) and besides_params == text
    for other in () if is_meant else _OTHER_ROOT.finditer(besides_params):
        place = server.place(*keys, offsets=other.span(1))
        message = f"'{other[1]}' is not filled in here"
        ways = f"{hint} A variable is written as ${{NAME}}. {IF_MEANT}"
        yield server.fault(Code.UNKNOWN_ROOT, place, message, ways)
    for tag in param_in(text).finditer(text):
        try:
            template = parse_template(" " * tag.start() + tag[0])
        except SyntaxFault as error:
            yield from template_faults(workflow, _as_reader(server), keys, error)
            continue
        spelling = Spelling(workflow, _as_reader(server))
        read = (use.path for use in uses(template))
        paths = (path for path in read if spelling.path("args", path)[:2] != ("run", "params"))
        if path := next(paths, None):
            place, message = (
                server.place(*keys, offsets=path.spans[0]),
                f"'{path.segments[0]}' does not exist here",
            )
            yield server.fault(Code.UNKNOWN_ROOT, place, message, hint)
        else:
            yield from template_faults(workflow, _as_reader(server), keys, template)


def _as_reader(server: Part[ServerDocument]) -> DeclaredStep:
    fields = StepDocument.model_construct(execution="auto")
    return DeclaredStep(fields, server.path, frozenset(), "", role="outputs")
