"""No credential is written out, as a plan is stored, shown and exported."""

import re
from collections.abc import Iterator
from typing import Any

from realm_compiler.checks.shell_words import outside_raw_blocks
from realm_compiler.declarations.parts import DeclaredStep, Part
from realm_compiler.declarations.workflow import Workflow
from realm_compiler.program.verbatim import CLOSING, OPENING, is_plain, is_verbatim
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath, SetValue
from realm_grammar.documents.workflow import ServerDocument
from realm_grammar.values import texts_in

_SECRET_NAME = re.compile(
    r"(?i)((^|[-_])(pat|pass|pwd|auth)|token|secret|password|passwd|passphrase|credentials?"
    r"|authorization|cookie|(api|access|secret|private|signing|license|subscription)[-_]?key)$"
)
_SECRET_VALUE = re.compile(
    r"\b(gh[pousr]_\w{20}|github_pat_\w{20}|glpat-[\w-]{15}|sk[-_](?=[\w-]{0,200}\d)[\w-]{16}"
    r"|xox[abpr]-[\w-]{10}|AKIA[A-Z0-9]{16}|AIza[\w-]{30})|-----BEGIN [A-Z ]*PRIVATE KEY"
    r"|://[^/\s:@]{0,200}:[^/\s@${]{1,200}@|hooks\.slack\.com/services/\w+/\w+/\w{20}"
)
_NO_SECRET = re.compile(
    r"(?i)|true|false|yes|no|on|off|none|basic|bearer|oauth2?|token|[0-9]{1,4}|<.*>"
    r"|[.~]{0,2}/[\w./-]*|[\w./-]+\.(json|pem|txt|ya?ml)"
)
_FROM_A_VARIABLE = "Write '${NAME}' in its place, and set that variable where the run is executed."
_IF_NO_SECRET = f"If it is no secret, put the whole text between {OPENING} and {CLOSING}."
_FROM_ENV = "Add 'NAME: ${NAME}' to 'env', and have the program or a script read that."
_FROM_PROJECT = "Put it in the adapter's or handler's 'config' in realm.yaml, as ${secret:NAME}."


def check_credentials(workflow: Workflow) -> Iterator[Diagnostic]:
    for server in workflow.servers:
        yield from _check_server(server)
    for step in workflow.to_check:
        yield from _check_step(step)


def _check_server(server: Part[ServerDocument]) -> Iterator[Diagnostic]:
    for key in ("args", "env", "url", "headers"):
        for keys, text in texts_in(getattr(server.fields, key), (key,)):
            if key in ("env", "headers"):
                yield from _check_named(server, keys, text)
            elif _SECRET_VALUE.search(text) and not is_verbatim(text):
                yield _fault(server, keys, f"{_FROM_A_VARIABLE} {_IF_NO_SECRET}")
    secret = server.fields.auth and server.fields.auth.client_secret
    if secret and not re.fullmatch(r"\$\{\w+\}", secret):
        yield _fault(server, ("auth", "client_secret"), _FROM_A_VARIABLE)


def _check_step(step: DeclaredStep) -> Iterator[Diagnostic]:
    for keys, text in step.command_texts.items():
        if keys[1] == "env":
            yield from _check_named(step, keys, text)
        elif _SECRET_VALUE.search(outside_raw_blocks(text)):
            yield _fault(step, keys, f"{_FROM_ENV} {_IF_NO_SECRET}")
    for keys, text in texts_in(step.data_settings.get("http"), ("http",)):
        if keys[1:2] == ("auth",) and not re.search(r"[${]\{", text):
            yield _fault(step, keys, _FROM_A_VARIABLE)
        elif keys[1:2] in (("headers",), ("query",)):
            yield from _check_named(step, keys, text)
        elif _SECRET_VALUE.search(outside_raw_blocks(text)):
            yield _fault(step, keys, f"{_FROM_A_VARIABLE} {_IF_NO_SECRET}")
    for key in ("config", "input_map"):
        for keys, text in texts_in(getattr(step.fields, key), (key,)):
            if is_plain(keys) and _SECRET_VALUE.search(text) and not is_verbatim(text):
                yield _fault(step, keys, f"{_FROM_PROJECT} {_IF_NO_SECRET}")


def _check_named(part: Part[Any], keys: KeyPath, text: str) -> Iterator[Diagnostic]:
    """The name of a variable or a header can show that its value is a credential."""
    name = str(keys[-1])
    is_fixed = not (re.search(r"[${]\{", text) or _NO_SECRET.fullmatch(text))
    is_suspect = _SECRET_VALUE.search(text) or (is_fixed and _SECRET_NAME.search(name))
    if is_suspect and not is_verbatim(text):
        variable = "${" + re.sub(r"\W", "_", name).upper() + "}"
        hint = (
            f"Write '{variable}', and set that variable where the run is executed. {_IF_NO_SECRET}"
        )
        fault = _fault(part, keys, hint)
        is_whole = "env" in keys and "{" not in text
        yield fault.fixed_by(SetValue(part.place(*keys), variable)) if is_whole else fault


def _fault(part: Part[Any], keys: KeyPath, hint: str) -> Diagnostic:
    name = next(key for key in reversed(keys) if isinstance(key, str) and key != "$literal")
    subject = "" if isinstance(part, DeclaredStep) else f"MCP server '{part.fields.id}': "
    message = f"{subject}'{name}' seems to hold a credential, which would be stored in the plan"
    return part.fault(Code.LITERAL_CREDENTIAL, part.place(*keys), message, hint)
