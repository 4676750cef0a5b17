"""Each tool server has the keys of its transport, and no credential written out."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from realm_compiler.declared import Part
from realm_compiler.workflow import Workflow
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath
from realm_grammar.documents.workflow import ServerDocument

_KEYS_OF = {"stdio": ("command", "args", "env", "cwd"), "http": ("url", "headers")}
_SECRET_NAME = re.compile(
    r"(?i)((^|[-_])(pat|pass|pwd|auth)|token|secret|password|passwd|passphrase|credentials?"
    r"|authorization|cookie|(api|access|secret|private|signing|license|subscription)[-_]?key)$"
)
_SECRET_VALUE = re.compile(
    r"\b(gh[pousr]_\w{20}|github_pat_\w{20}|glpat-[\w-]{15}|sk[-_][\w-]{16}|xox[abpr]-[\w-]{10}"
    r"|AKIA[A-Z0-9]{16}|AIza[\w-]{30})|-----BEGIN [A-Z ]*PRIVATE KEY|://[^/\s:@]{0,200}:[^/\s@$]{1,200}@"
)
_NO_SECRET = re.compile(
    r"(?i)|true|false|yes|no|on|off|none|basic|bearer|oauth2?|token|[0-9]{1,4}|<.*>"
    r"|[.~]{0,2}/[\w./-]*|[\w./-]+\.(json|pem|txt|ya?ml)"
)


def check_servers(workflow: Workflow) -> Iterator[Diagnostic]:
    for server in workflow.servers:
        if "transport" not in server.damaged:
            yield from _check_transport(server)
        blocks = {"env": server.fields.env, "headers": server.fields.headers}
        texts: dict[KeyPath, str] = {
            (block, name): text for block, named in blocks.items() for name, text in named.items()
        }
        yield from literal_credentials(server, texts, f"MCP server '{server.fields.id}': ")


def literal_credentials(
    part: Part[Any], texts: Mapping[KeyPath, str], subject: str
) -> Iterator[Diagnostic]:
    for keys, value in texts.items():
        if _is_credential(name := str(keys[-1]), value):
            variable = re.sub(r"\W", "_", name).upper()
            message = f"{subject}'{name}' looks like a credential, and would be stored in the plan"
            hint = f"Write '${{{variable}}}', and set that variable where the run is driven."
            yield part.fault(
                Code.LITERAL_CREDENTIAL, part.place(*keys), message, hint, None, "warn"
            )


def _check_transport(server: Part[ServerDocument]) -> Iterator[Diagnostic]:
    fields = server.fields
    own = _KEYS_OF[fields.transport]
    foreign = [k for keys in _KEYS_OF.values() for k in keys if k not in own and getattr(fields, k)]
    if foreign:
        message = f"MCP server '{fields.id}': '{foreign[0]}' does not go with its transport"
        hint = f"'transport: {fields.transport}' takes {', '.join(own)}."
        yield server.fault(
            Code.KEY_NOT_ALLOWED, server.place(foreign[0], on_key=True), message, hint
        )
    elif server.lacks(own[0]):
        yield server.missing(own[0], because=f"'transport: {fields.transport}' needs it")
    elif fields.url and not fields.url.startswith(("http://", "https://", "${")):
        message = f"MCP server '{fields.id}': 'url' must start with http:// or https://"
        yield server.fault(Code.INVALID_VALUE, server.place("url"), message, "Correct the URL.")


def _is_credential(name: str, value: str) -> bool:
    if _SECRET_VALUE.search(value):
        return True
    return (
        not re.search(r"[${]\{", value)
        and bool(_SECRET_NAME.search(name))
        and not _NO_SECRET.fullmatch(value)
    )
