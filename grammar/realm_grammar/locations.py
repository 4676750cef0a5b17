"""Paths and URLs in conditions. Where programs would read one differently, there is no answer."""

import ipaddress
import posixpath
import re
import unicodedata
from urllib.parse import urlsplit

_AMBIGUOUS_PATH = re.compile(
    r"""\0|\\\.\.|\.\.\\|%(2e|2f|5c|25)|\A[\s'"]|[\s'"]\Z""", re.IGNORECASE
)
_NOT_RELATIVE = re.compile(r"[/~$\\]|[a-zA-Z][\w+.-]*:")
_HOSTLESS = ("", "file", "data", "javascript", "vbscript", "blob", "about", "mailto")
"""Schemes under which nothing goes to the host that a URL seems to name."""
_HOST = re.compile(r"[\w-]+(\.[\w-]+)*")


def is_under(path: str, folder: str) -> bool | None:
    """A folder is under itself. The paths are judged as written, with no look at a disk."""
    if not (path and folder) or _AMBIGUOUS_PATH.search(path):
        return None
    if bool(_NOT_RELATIVE.match(path)) != bool(_NOT_RELATIVE.match(folder)):
        return None
    inner, outer = _parts(path), _parts(folder)
    if inner[0] != outer[0]:  # Only two hosts are surely two places.
        hosts = {host_of(inner[0]), host_of(outer[0])}
        return False if len(hosts) == 2 and None not in hosts else None
    if inner.count("..") != outer.count(".."):  # It may come back in by the folder's name.
        return None
    return inner[: len(outer)] == outer


def _parts(path: str) -> list[str]:
    start, rest = re.findall(r"(?s)(~[^/]*|\w+://[^/?#]*|/?)(.*)", path)[0]
    if "://" in start:
        rest = re.split(r"[?#]", rest)[0]
    parts = posixpath.normpath(f"/{rest.lstrip('/')}" if start == "/" else f"./{rest}").split("/")
    return [start, *(part for part in parts if part not in ("", "."))]


def host_of(url: str) -> str | None:
    """In lower case, with no login, port or final dot."""
    if "\\" in url or not url.isprintable() or url != url.strip():
        return None
    try:
        parts = urlsplit(url)
        host = (parts.hostname or "").removesuffix(".")
        if parts.scheme in _HOSTLESS or not host or " " in parts.netloc or parts.port == 0:
            return None
        # A browser takes 0x7f.1 for 127.0.0.1.
        if ":" in host or re.fullmatch(r"\d+|0x[\da-f]*", host.rpartition(".")[2]):
            return str(ipaddress.ip_address(host))
    except ValueError:
        return None
    is_plain = _HOST.fullmatch(host) and unicodedata.normalize("NFKC", host).casefold() == host
    return host if is_plain else None
