"""Keeps the clouds' libraries from looking for credentials beyond this machine."""

import sys

_LOOPBACK = ("127.0.0.1", "::1", "localhost", b"127.0.0.1", b"localhost", None)
QUIET = {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}
refused = []
is_on = False


def _audit(event, arguments):
    if not is_on or event not in ("socket.connect", "socket.getaddrinfo"):
        return
    address = arguments[1] if event == "socket.connect" else arguments
    if isinstance(address, tuple) and address[0] not in _LOOPBACK:
        refused.append(address[0])
        raise ConnectionRefusedError(f"a test may not reach {address[0]}")


sys.addaudithook(_audit)
