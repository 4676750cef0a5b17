"""What a connection to a service takes from the environment: certificates and proxies."""

import os
import ssl
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import httpx2

_CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE")


class SettingError(Exception):
    """No client can be made. The text names the variable, and never a proxy's password."""


def http_client(scheme: str, **options: Any) -> "httpx2.AsyncClient":
    import httpx2

    if scheme == "https":
        trust = _trust(*(os.environ.get(name, "") for name in _CERTIFICATE_VARIABLES))
    else:  # Trusts nobody, so a faulty certificate file does not stop plain HTTP.
        trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        return httpx2.AsyncClient(verify=trust, **options)
    except (ValueError, httpx2.InvalidURL):
        raise SettingError(
            "ALL_PROXY, HTTPS_PROXY or HTTP_PROXY is not a proxy's address. "
            "Write it as http://, https://, socks5:// or socks5h://HOST:PORT, or unset it."
        ) from None


def certificate_fault(error: BaseException | None) -> str | None:
    """Why the server's certificate was refused, if that is what lies behind the error."""
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return str(getattr(error, "verify_message", error)).rstrip(".") if error else None


@cache
def _trust(file: str, folder: str, bundle: str) -> ssl.SSLContext:
    """Loading the certificates takes longer than most requests. httpx2 reads the first two."""
    import httpx2

    variable = "SSL_CERT_FILE"
    try:
        context = httpx2.create_ssl_context()
        variable = "REQUESTS_CA_BUNDLE"
        if os.path.isdir(bundle):  # noqa: PTH112
            context.load_verify_locations(capath=bundle)
        elif bundle:
            context.load_verify_locations(bundle)
    except OSError as error:
        raise SettingError(
            f"The certificates that {variable} names cannot be read: {error.strerror}. "
            "Set it to the path of a PEM file, or unset it."
        ) from None
    return context
