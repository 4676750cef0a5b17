"""An entry of a sandbox's `network`: a name, `*.name` or an address, with or without a port."""

import re
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import NamedTuple, Self

_ENTRY = re.compile(r"(?:\[(?P<v6>[\da-f:.]+)\]|(?P<name>[^:]+))(?::(?P<port>[1-9]\d{0,4}))?")
_NAME = re.compile(r"(\*\.)?([a-z\d_-]{1,63}\.)*[a-z][a-z\d_-]{0,62}", re.ASCII)


class Host(NamedTuple):
    name: str
    """An address is in its one canonical spelling."""
    port: int | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises ValueError."""
        text = f"[{text}]" if text.count(":") > 1 and "[" not in text else text
        if (entry := _ENTRY.fullmatch(text.lower())) and int(entry["port"] or 0) < 2**16:
            name = (entry["v6"] or entry["name"]).removesuffix(".")
            port = int(entry["port"]) if entry["port"] else None
            if address := address_in(name):
                return cls(str(address), port)
            if _NAME.fullmatch(name) and len(name) <= 253:
                return cls(name, port)
        raise ValueError(
            "must be a host in ASCII, as in example.com, *.example.com or 10.0.0.5:8080, "
            "with no scheme, path or template"
        )

    def admits(self, other: "Host") -> bool:
        is_below = self.name.startswith("*.") and other.name.endswith(self.name[1:])
        return (is_below or self.name == other.name) and self.port in (None, other.port)

    def __str__(self) -> str:
        name = f"[{self.name}]" if ":" in self.name else self.name
        return f"{name}:{self.port}" if self.port else name


def address_in(text: str) -> IPv4Address | IPv6Address | None:
    with suppress(ValueError):
        address = ip_address(text)
        return getattr(address, "ipv4_mapped", None) or address
    return None
