"""A fault of a tool server that may pass."""

from dataclasses import replace

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import JsonObject


class ServerFault(RealmError):
    """The server died, is out of reach, is busy or lost the session. A later try may work."""

    def __init__(
        self, diagnostic: Diagnostic, *, sent: bool = False, retry_after: float | None = None
    ) -> None:
        """`sent` is whether the call may have reached the tool."""
        details: JsonObject = {"passing": True}
        if retry_after is not None:
            details["retry_after"] = retry_after
        super().__init__(replace(diagnostic, details=details))
        self.sent = sent
        self.retry_after = retry_after


class StaleConnection(ServerFault):
    """The call was not taken, because its connection was gone. A new one may take it at once."""

    is_lasting = False
    """If a new connection is refused alike, waiting will not help."""
