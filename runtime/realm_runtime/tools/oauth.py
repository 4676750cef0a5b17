"""OAuth for a remote tool server. The MCP SDK does the protocol, and a drive never prompts."""

import shlex
from collections.abc import Callable
from pathlib import Path

from mcp.client.oauth import (
    AuthorizationRequiredError,
    FileOAuthStore,
    InMemoryOAuthStore,
    OAuthApp,
    OAuthError,
    OAuthStore,
    OAuthUnavailableError,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    StoreKey,
    UserAuth,
    client_credentials,
)

from realm_compiler.program.settings import ToolServer
from realm_grammar.values import parse_json
from realm_runtime.codes import Code
from realm_runtime.system.settings import LOGINS
from realm_runtime.tools.transport import Failure


class _Watched:
    """A store that tells of each token in it, as no variable holds one for the redactor to find."""

    def __init__(self, store: OAuthStore, on_secret: Callable[[str], None]) -> None:
        self._store, self._on_secret = store, on_secret

    async def get(self, key: StoreKey, /) -> str | None:
        return self._seen(await self._store.get(key))

    async def compare_and_set(
        self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        return await self._store.compare_and_set(key, expected, self._seen(value), ttl)

    def _seen(self, value: str | None) -> str | None:
        tokens = (parse_json(value).get("tokens") if value else None) or {}
        for name in ("access_token", "refresh_token"):
            if tokens.get(name):
                self._on_secret(tokens[name])
        return value


async def auth_for(server: ToolServer, home: Path, on_secret: Callable[[str], None]) -> UserAuth:
    """The server's variables are filled in. Raises OAuthError."""
    try:
        return await _auth_for(server, home, on_secret)
    except ValueError as error:  # The SDK finds fault with a setting.
        raise OAuthError(str(error), reason="invalid_settings") from None


async def _auth_for(server: ToolServer, home: Path, on_secret: Callable[[str], None]) -> UserAuth:
    assert server.auth
    given, url = server.auth, server.url.strip()
    store: OAuthStore = InMemoryOAuthStore()
    if given.needs_login:
        store = FileOAuthStore(home / LOGINS, encryption_key=None)

    def auth(settings: ServerSettings) -> UserAuth:
        app = OAuthApp("Realm", store=_Watched(store, on_secret), server_settings={url: settings})
        return app.auth(url, user_id="local")

    issuer, scopes = given.issuer or None, given.scopes or None
    plain = auth(ServerSettings(issuer=issuer, scopes=scopes))
    if not given.client_id:
        return plain
    if given.client_secret:
        on_secret(given.client_secret)
    if not issuer:
        found = await plain.discover()
        issuer, scopes = found.authorization_server.issuer, scopes or found.scopes
    client = RegisteredClient(
        issuer=issuer, client_id=given.client_id, client_secret=given.client_secret or None
    )
    return auth(
        ServerSettings(
            client=client,
            issuer=issuer,
            scopes=scopes if given.needs_login else scopes or (),
            grant=None if given.needs_login else client_credentials,
            redirect_uri=given.redirect_uri or None,
            allow_fixed_redirect_uri=True,
        )
    )


def failure_of(error: OAuthError, server: ToolServer) -> Failure:
    """A request that fails for its token has not reached a tool."""
    said = " ".join(f"{error} {error.description or ''}".split())[:300].rstrip(".")
    if isinstance(error, OAuthUnavailableError):
        text, hint = f"cannot be given a token just now: {said}", "Try again later."
        return Failure(text, passing=True, retry_after=error.retry_after, hint=hint)
    if isinstance(error, PreRegistrationRequiredError):
        hint = "Register a client with it, and give 'auth' its client_id and redirect_uri."
        return Failure("takes only clients that it already knows", hint=hint)
    if not (
        isinstance(error, AuthorizationRequiredError) and server.auth and server.auth.needs_login
    ):
        return Failure(f"gave Realm no token: {said}", hint="Check its 'url' and 'auth'.")
    lacking = (
        error.challenge.scopes if error.challenge and error.challenge.insufficient_scope else ()
    )
    command = shlex.join(["realm", "login", server.id, *(f"--scope={each}" for each in lacking)])
    text = "needs a login with more rights" if lacking else "needs a login"
    return Failure(
        text, hint=f"In the workflow's folder, run: {command}", code=Code.MCP_LOGIN_NEEDED
    )
