"""What is filled into a command or a tool server's settings stays data, and can be filled in."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.arguments import PARAM, VARIABLE, runs_its_input, scripts
from realm_compiler.checks.servers import literal_credentials
from realm_compiler.checks.templates import template_faults
from realm_compiler.declared import DeclaredStep, Part
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath, Severity
from realm_grammar.documents.steps import StepDocument
from realm_grammar.documents.workflow import ServerDocument
from realm_grammar.expressions import SyntaxFault
from realm_grammar.templates import Template, parse_template, uses

_AS_ARGUMENT = "Pass the value as an argument after the script, or in 'env', and read it there."
_OTHER_ROOT = re.compile(r"\{\{-?\s*(context\.resources|params|run\.\w+|item|env)\b")
_IN_A_SCRIPT = re.compile(r"\$\{?(?P<name>[A-Z][A-Z\d_]{2,})\b(?!:?[-=+?])\}?")
_SHELLS_OWN = ("HOME", "PATH", "PWD", "USER", "SHELL", "TMPDIR", "LANG", "PPID", "RANDOM", "IFS")


def check_commands(workflow: Analysed) -> Iterator[Diagnostic]:
    for step in workflow.to_check:
        if not (texts := step.command_texts):
            continue
        argv = [keys for keys in texts if isinstance(keys[-1], int)]
        filled = {keys for keys in texts if _reads(step.templates[keys])}
        if argv:
            words = {keys: texts[keys] for keys in argv}
            yield from _check_code(step, words, filled)
            yield from _check_unfilled(step, words, [str(k[2]) for k in texts if k[1] == "env"])
            yield from _check_operators(step, words)
        if (stdin := ("command", "stdin")) in filled and runs_its_input([texts[k] for k in argv]):
            message = "a template in 'stdin' would be run by the shell"
            yield step.fault(Code.TEMPLATE_IN_PROGRAM, step.place(*stdin), message, _AS_ARGUMENT)
        env = {keys: text for keys, text in texts.items() if keys[1] == "env"}
        yield from _check_variables(step, env)
        yield from literal_credentials(
            step, {k: text for k, text in env.items() if k not in filled}, ""
        )


def check_server_settings(workflow: Analysed) -> Iterator[Diagnostic]:
    for server in workflow.servers:
        fields = server.fields
        argv: dict[KeyPath, str] = {("command",): fields.command or ""}
        argv |= {("args", index): word for index, word in enumerate(fields.args)}
        texts = argv | {("env", name): text for name, text in fields.env.items()}
        texts[("cwd",)] = fields.cwd or ""
        yield from _check_code(server, argv, {k for k in argv if PARAM.search(argv[k])})
        yield from _check_variables(server, {k: texts[k] for k in texts.keys() - argv.keys()})
        yield from _check_unfilled(server, argv, fields.env)
        for keys, text in texts.items():
            yield from _check_params(workflow, server, keys, text)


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
            severity: Severity = "error" if is_shell else "warn"
            yield part.fault(Code.TEMPLATE_IN_PROGRAM, place, message, _AS_ARGUMENT, None, severity)


def _check_variables(part: Part[Any], texts: Mapping[KeyPath, str]) -> Iterator[Diagnostic]:
    for keys, text in texts.items():
        for reference in VARIABLE.finditer(text):
            if re.search(r"[:=?+%#/$]", reference["name"]):
                message = f"'{reference[0]}' is not supported, and is taken for a variable's name"
                place, hint = (
                    part.place(*keys, offsets=reference.span()),
                    "Write ${NAME} or ${NAME:-fallback}.",
                )
                yield part.fault(Code.NOT_SUPPORTED, place, message, hint, None, "warn")


def _check_unfilled(
    part: Part[Any], argv: Mapping[KeyPath, str], env: Collection[str]
) -> Iterator[Diagnostic]:
    """Realm leaves a shell's script as it is, and fills no variable into a command's words."""
    in_shell = {index for index, is_shell in scripts(list(argv.values())).items() if is_shell}
    for index, (keys, word) in enumerate(argv.items()):
        if index in in_shell:
            known = {*env, *_SHELLS_OWN, *re.findall(r"(?<![$\w{])[A-Z_][A-Z\d_]*", word)}
            found = (m for m in _IN_A_SCRIPT.finditer(word) if m["name"] not in known)
        elif not index or isinstance(part, DeclaredStep):
            found = (
                m for m in VARIABLE.finditer(word) if m["name"].isupper() and m["name"] not in env
            )
        else:
            continue
        for reference in found:
            name = reference["name"]
            hint = f"Add '{name}: ${{{name}}}' to 'env', and have the program or a script read it."
            place = part.place(*keys, offsets=reference.span())
            yield part.fault(
                Code.INVALID_VALUE,
                place,
                f"'{reference[0]}' is not filled in here",
                hint,
                None,
                "warn",
            )


def _check_operators(step: DeclaredStep, argv: Mapping[KeyPath, str]) -> Iterator[Diagnostic]:
    words = list(argv.values())
    for index, keys in list(enumerate(argv))[2:-1]:
        is_operand = words[index - 1].startswith("-") or words[0] in ("expr", "test", "tr")
        if words[index] in ("|", "&&", ">", ">>") and not is_operand:
            message = f"'{words[index]}' is passed on as a word, as there is no shell"
            hint = "Make two steps, with 'stdin' between them, or write [sh, -c, '…']."
            yield step.fault(Code.INVALID_VALUE, step.place(*keys), message, hint, None, "warn")
            return


def _check_params(
    workflow: Analysed, server: Part[ServerDocument], keys: KeyPath, text: str
) -> Iterator[Diagnostic]:
    hint = "A tool server's settings can read only 'run.params', as in '{{ run.params.folder }}'."
    for other in _OTHER_ROOT.finditer(PARAM.sub(lambda tag: " " * len(tag[0]), text)):
        place, message = (
            server.place(*keys, offsets=other.span(1)),
            f"'{other[1]}' is not filled in here",
        )
        yield server.fault(Code.UNKNOWN_ROOT, place, message, hint, None, "warn")
    for tag in PARAM.finditer(text):
        try:
            template = parse_template(" " * tag.start() + tag[0])
        except SyntaxFault as fault:
            yield from template_faults(workflow, _as_reader(server), keys, fault)
            continue
        paths = (use.path for use in uses(template) if use.path.segments[:2] != ("run", "params"))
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
