"""What a tool server is given of the environment and of the params."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial
from pathlib import Path

from realm_compiler.files.project import project_root
from realm_compiler.program.arguments import PARAM, left_to_the_program
from realm_compiler.program.settings import ToolServer
from realm_compiler.review.reach import server_variables
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import JsonObject, compact
from realm_runtime.codes import Code
from realm_runtime.programs.arguments import INHERITED, Site, Unset, Values, filled, inherited
from realm_runtime.redaction.environment import private_values
from realm_runtime.sandbox.confinement import Confinement
from realm_runtime.system import clock


def filled_in(
    server: ToolServer,
    environ: Mapping[str, str],
    params: JsonObject,
    box: Confinement | None = None,
) -> ToolServer:
    """As it is started, with its whole environment. Raises RealmError."""
    values, word = _values(server, params), partial(_word, server, environ, params)
    try:
        args = tuple(
            map(word, server.args, left_to_the_program(server.command, server.args, server.env))
        )
        settings: dict[str, object] = {
            "args": args,
            "env": inherited(environ, box)
            | {name: word(text) for name, text in server.env.items()},
            "cwd": word(server.cwd),
            "url": filled(server.url, environ),
            "headers": {name: filled(text, environ) for name, text in server.headers.items()},
        }
        if auth := server.auth:
            texts = {key: filled(text, environ).strip() for key, text in auth.texts.items()}
            settings["auth"] = auth.model_copy(update=texts)
    except Unset as unset:
        raise RealmError(*_unset(server, environ, str(unset))) from None
    values.refuse_options(server.args, args)
    return server.model_copy(update=settings)


def confinement_of(server: ToolServer, site: Site, params: JsonObject) -> Confinement | None:
    """Raises RealmError."""
    try:
        fill = partial(_word, server, site.environ, params)
        return site.confined(server.sandbox, fill) if server.sandbox else None
    except Unset as unset:
        raise RealmError(*_unset(server, site.environ, str(unset))) from None


def _word(
    server: ToolServer,
    environ: Mapping[str, str],
    params: JsonObject,
    text: str,
    left: Collection[str] = (),
) -> str:
    values = _values(server, params)
    return filled(text, environ, partial(PARAM.sub, lambda tag: values.word(tag[0])), left)


def _values(server: ToolServer, params: JsonObject) -> Values:
    return Values(f"MCP server '{server.id}'", {"run": {"params": params}}, clock.now())


def _unset(server: ToolServer, environ: Mapping[str, str], first: str) -> Iterator[Diagnostic]:
    written = compact(server.to_json())
    for name in server_variables(server):
        if name == first or (name not in environ and f"${{{name}}}" in written):
            message = f"MCP server '{server.id}': env var {name} is not set"
            yield Diagnostic(
                Code.MCP_CONNECTION_FAILED, message, f"Set {name} in the shell that runs Realm."
            )


def given_secrets(server: ToolServer, environ: Mapping[str, str]) -> dict[str, str]:
    """The variables that the server takes by name, and inherited URLs that hold a login."""
    logins = (name for name, value in environ.items() if INHERITED.fullmatch(name) and "@" in value)
    return private_values(
        {n: environ[n] for n in (*logins, *server_variables(server)) if n in environ}
    )


def local_values(
    server: ToolServer, folder: Path, environ: Mapping[str, str], params: JsonObject
) -> dict[str, str]:
    """Texts that a server may quote and that differ between machines, with a name for each."""
    folder = folder.resolve()
    named = {
        "HOME": environ.get("HOME", "").rstrip("/"),
        "project folder": str(project_root(folder)),
        "workflow folder": str(folder),
        **given_secrets(server, environ),
    }
    given = {tag: _values(server, params).word(tag) for tag in server.param_tags}
    paths = {value: tag for tag, value in given.items() if "/" in value.strip("/")}
    return paths | {value: f"${{{name}}}" for name, value in named.items() if value.strip("/")}
