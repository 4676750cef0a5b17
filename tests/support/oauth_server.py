"""A tool server behind the MCP SDK's own authorization server, which lets everyone in at once."""

import base64
import secrets
import socket
import threading
import time
from contextlib import contextmanager

import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken
from starlette.responses import JSONResponse

from support.cli import eventually

CLIENT = "nightly", "cs-7f3a9c1e5b2d4f60"


class Provider:
    def __init__(self, base):
        self.base, self.url = base, f"{base}/mcp"
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.issued, self.calls, self.refreshes, self.scopes_asked = [], [], 0, None

    def issue(self, client_id, scopes):
        access, refresh = secrets.token_urlsafe(), secrets.token_urlsafe()
        about = {"client_id": client_id, "scopes": scopes}
        self.access[access] = AccessToken(token=access, resource=self.url, **about)
        self.refresh[refresh] = RefreshToken(token=refresh, **about)
        self.issued += [access, refresh]
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        code, self.scopes_asked = secrets.token_urlsafe(), params.scopes
        kept = ("code_challenge", "redirect_uri", "redirect_uri_provided_explicitly", "resource")
        self.codes[code] = AuthorizationCode(
            code=code,
            client_id=client.client_id,
            scopes=params.scopes or [],
            expires_at=time.time() + 300,
            **{name: getattr(params, name) for name in kept},
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.get(code)

    async def exchange_authorization_code(self, client, code):
        return self.issue(client.client_id, self.codes.pop(code.code).scopes)

    async def load_refresh_token(self, client, token):
        return self.refresh.get(token)

    async def exchange_refresh_token(self, client, token, scopes):
        self.refreshes += 1
        return self.issue(client.client_id, self.refresh.pop(token.token).scopes)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        self.access.clear()
        self.refresh.clear()


def _app(provider):
    auth = AuthSettings(
        issuer_url=provider.base,
        resource_server_url=provider.url,
        validate_token_resource=True,
        required_scopes=["tickets"],
        client_registration_options=ClientRegistrationOptions(
            enabled=True, default_scopes=["tickets"]
        ),
        revocation_options=RevocationOptions(enabled=True),
    )
    server = MCPServer("desk", auth_server_provider=provider, auth=auth, log_level="CRITICAL")

    @server.tool()
    def whoami(then: str = "") -> str:
        """Tells the caller's token. It may then forget its `access` tokens, or `all`."""
        provider.calls.append(token := get_access_token().token)
        for tokens in {"access": [provider.access], "all": [provider.access, provider.refresh]}.get(
            then, ()
        ):
            tokens.clear()
        return f"You are {token}"

    # The SDK's server has no grant for client credentials, so a second issuer gives those tokens.
    @server.custom_route("/.well-known/oauth-authorization-server/cc", ["GET"])
    async def metadata(request):
        issuer = f"{provider.base}/cc"
        return JSONResponse(
            {"issuer": issuer, "token_endpoint": f"{issuer}/token", "response_types_supported": []}
        )

    @server.custom_route("/cc/token", ["POST"])
    async def token(request):
        form, basic = await request.form(), request.headers.get("authorization", "Basic ")[6:]
        given = (
            tuple(base64.b64decode(basic).decode().split(":"))
            if basic
            else (form["client_id"], form["client_secret"])
        )
        if (given, form["grant_type"]) != (CLIENT, "client_credentials"):
            return JSONResponse(
                {"error": "invalid_client", "error_description": f"Not {given}"}, 401
            )
        return JSONResponse(
            provider.issue(CLIENT[0], ["tickets"]).model_dump(exclude={"refresh_token", "scope"})
        )

    return server.streamable_http_app()


@contextmanager
def oauth_server():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        provider = Provider(f"http://127.0.0.1:{listener.getsockname()[1]}")
        server = uvicorn.Server(
            uvicorn.Config(_app(provider), log_level="critical", timeout_graceful_shutdown=1)
        )
        (thread := threading.Thread(target=server.run, args=([listener],), daemon=True)).start()
        eventually(lambda: server.started)
        try:
            yield provider
        finally:
            server.should_exit = True
            thread.join()
