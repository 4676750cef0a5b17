"""Each tool server has the keys of its transport."""

from collections.abc import Iterator

from realm_compiler.declarations.parts import Part
from realm_compiler.declarations.workflow import Workflow
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.documents.workflow import ClientDocument, ServerDocument

_KEYS_OF = {
    "stdio": ("command", "args", "env", "cwd", "sandbox"),
    "http": ("url", "headers", "auth"),
}


def check_servers(workflow: Workflow) -> Iterator[Diagnostic]:
    for server in workflow.servers:
        if "transport" not in server.damaged:
            yield from _check_transport(server)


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
    elif fields.auth and not server.damaged:
        yield from _check_auth(server, fields.auth)


def _check_auth(server: Part[ServerDocument], auth: ClientDocument) -> Iterator[Diagnostic]:
    if any(name.lower() == "authorization" for name in server.fields.headers):
        why, hint = "would replace its Authorization header", "Remove one of the two."
    elif (auth.client_secret or auth.redirect_uri) and not auth.client_id:
        why, hint = "has no 'client_id'", "Add it."
    elif auth.client_id and not (auth.client_secret or auth.redirect_uri):
        why = "has a 'client_id' and no 'client_secret'"
        hint = "Add it. For a person to log in through this client, add its 'redirect_uri'."
    else:
        return
    message = f"MCP server '{server.fields.id}': 'auth' {why}"
    yield server.fault(Code.INVALID_VALUE, server.place("auth", on_key=True), message, hint)
