"""What the address that a call came from says about it."""

from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple

from spitguard.screening.settings import Settings

_PRIVATE = [ip_network(text) for text in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7")]


class Source(NamedTuple):
    address: str | None = None
    network: str | None = None
    trunk: bool = False
    internal: bool = False
    """In a network that the settings call internal."""
    private: bool = False
    """Probably ours, for want of a setting that says."""


class Sources:
    def __init__(self, settings: Settings) -> None:
        self._trunks = [ip_network(text) for text in settings.trunks]
        self._internal = [ip_network(text) for text in settings.internal or ()]
        self._private = _PRIVATE if settings.internal is None else []
        self.describe = lru_cache(maxsize=8192)(self._describe)

    def _describe(self, text: str | None) -> Source:
        if not text:
            return Source()
        address = _address(text)
        trunk = any(address in network for network in self._trunks)
        return Source(
            str(address),
            _network(address),
            trunk,
            internal=not trunk and any(address in network for network in self._internal),
            private=not trunk and any(address in network for network in self._private),
        )


def _address(text: str) -> IPv4Address | IPv6Address:
    try:
        address = ip_address(text.strip("[]"))
    except ValueError:
        raise ValueError(f"the source must be an IP address, not {text[:60]!r}") from None
    return address.ipv4_mapped or address if isinstance(address, IPv6Address) else address


def _network(address: IPv4Address | IPv6Address) -> str:
    if isinstance(address, IPv4Address):
        return str(address).rpartition(".")[0] + ".0/24"
    return f"{IPv6Address(int(address) >> 80 << 80)}/48"
