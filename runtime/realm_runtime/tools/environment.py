"""What a tool server is given of the environment."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from realm_compiler.plan import ToolServer
from realm_compiler.project import project_root
from realm_compiler.review.reach import VARIABLE_REFERENCE, server_variables
from realm_grammar.diagnostics import Diagnostic
from realm_runtime.codes import Code
from realm_runtime.redaction.environment import private_values

# What launchers such as npx and uvx need, behind a proxy or a private CA too. In either case.
_INHERITED = re.compile(
    r"HOME|LOGNAME|PATH|SHELL|TERM|USER|TMPDIR|LANG|LC_ALL|LC_CTYPE|(HTTPS?|ALL|NO)_PROXY"
    r"|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS"
    r"|NPM_CONFIG_(REGISTRY|CACHE|CAFILE|USERCONFIG|PROXY|HTTPS_PROXY|NOPROXY)"
    r"|PIP_(INDEX_URL|CERT)|UV_(INDEX_URL|DEFAULT_INDEX|NATIVE_TLS|CACHE_DIR)",
    re.IGNORECASE,
)


def unset_variables(server: ToolServer, environ: Mapping[str, str]) -> Iterator[Diagnostic]:
    for name in server_variables(server):
        if name not in environ:
            yield Diagnostic(
                Code.MCP_CONNECTION_FAILED,
                f"MCP server '{server.id}': env var {name} is not set",
                hint=f"Set {name} in the shell that runs Realm.",
            )


def server_environment(server: ToolServer, environ: Mapping[str, str]) -> dict[str, str]:
    inherited = {name: value for name, value in environ.items() if _INHERITED.fullmatch(name)}
    return inherited | {name: filled(value, environ) for name, value in server.env.items()}


def filled(text: str, environ: Mapping[str, str]) -> str:
    return VARIABLE_REFERENCE.sub(lambda reference: environ[reference[1]], text)


def given_secrets(server: ToolServer, environ: Mapping[str, str]) -> dict[str, str]:
    """The variables that the server takes by name, and inherited URLs that hold a login."""
    logins = (
        name for name, value in environ.items() if _INHERITED.fullmatch(name) and "@" in value
    )
    return private_values({n: environ[n] for n in (*logins, *server_variables(server))})


def local_values(server: ToolServer, folder: Path, environ: Mapping[str, str]) -> dict[str, str]:
    """Texts that a server may quote and that differ between machines, with a name for each."""
    folder = folder.resolve()
    named = {
        "HOME": environ.get("HOME", "").rstrip("/"),
        "project folder": str(project_root(folder)),
        "workflow folder": str(folder),
        **given_secrets(server, environ),
    }
    return {value: f"${{{name}}}" for name, value in named.items() if value.strip("/")}
