"""The environment that a tool server is given."""

import re
from collections.abc import Iterator, Mapping

from realm_compiler.plan import ToolServer
from realm_grammar.diagnostics import Diagnostic
from realm_runtime.agent.tools.codes import ToolCode

_REFERENCE = re.compile(r"\$\{([^}]+)\}")

# What launchers such as npx and uvx need, behind a proxy or a private CA too. In either case.
_INHERITED = re.compile(
    r"HOME|LOGNAME|PATH|SHELL|TERM|USER|TMPDIR|LANG|LC_ALL|LC_CTYPE|(HTTPS?|ALL|NO)_PROXY"
    r"|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS"
    r"|NPM_CONFIG_(REGISTRY|CACHE|CAFILE|USERCONFIG|PROXY|HTTPS_PROXY|NOPROXY)"
    r"|PIP_(INDEX_URL|CERT)|UV_(INDEX_URL|DEFAULT_INDEX|NATIVE_TLS|CACHE_DIR)",
    re.IGNORECASE,
)


def unset_variables(server: ToolServer, environ: Mapping[str, str]) -> Iterator[Diagnostic]:
    names = (name for value in server.env.values() for name in _REFERENCE.findall(value))
    for name in dict.fromkeys(names):
        if name not in environ:
            yield Diagnostic(
                ToolCode.MCP_CONNECTION_FAILED,
                f"MCP server '{server.id}': env var {name} is not set",
                hint=f"Set {name} in the shell that runs Realm.",
            )


def server_environment(server: ToolServer, environ: Mapping[str, str]) -> dict[str, str]:
    inherited = {name: value for name, value in environ.items() if _INHERITED.fullmatch(name)}
    return inherited | {
        name: _REFERENCE.sub(lambda reference: environ[reference[1]], value)
        for name, value in server.env.items()
    }
