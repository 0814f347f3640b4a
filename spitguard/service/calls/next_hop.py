"""The PBX or proxy that calls go on to, whose name may come to stand for another address."""

import asyncio
import logging
import socket
from collections.abc import Callable
from ipaddress import ip_address

from spitguard.service.addresses import split_address
from spitguard.sip.address import host_port, parse_uri
from spitguard.sip.transport import Hop

log = logging.getLogger(__name__)

REFRESH_SECONDS = 10


def resolve(address: str) -> list[str]:
    """The IP addresses of a HOST:PORT, with IPv4 first. It blocks."""
    host, port = split_address(address)
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)
    except OSError as error:
        raise ValueError(f"cannot find the host {host!r}: {error.strerror}") from None
    return [str(each[4][0]) for each in sorted(found, key=lambda each: each[0])]


class NextHop:
    def __init__(self, address: str, transport: str) -> None:
        self._address = address
        self._name, port = split_address(address)
        self.addresses = resolve(address)
        self.hop = Hop(transport.upper(), self.addresses[0], port)

    def uri_for(self, called: str) -> str:
        """The Request-URI that rings there whom the URI `called` named here."""
        uri = parse_uri(called)
        if uri.scheme == "urn":
            return called
        user = uri.userinfo + uri.tail * (uri.scheme == "tel")
        onward = f"sip:{user}{'@' * bool(user)}{host_port(self._name, self.hop.port)}"
        return onward + ";user=phone" * ("user=phone" in uri.tail)

    async def follow(self, on_change: Callable[[list[str]], None]) -> None:
        """Look the name up again and again. While that fails, calls go to the last address found."""
        version = ip_address(self.hop.host).version
        while self._name != self.hop.host:
            await asyncio.sleep(REFRESH_SECONDS)
            try:
                found = await asyncio.to_thread(resolve, self._address)
            except ValueError:
                continue
            usable = [one for one in found if ip_address(one).version == version]
            if usable and set(found) != set(self.addresses):
                self.addresses = found
                if self.hop.host not in usable:
                    log.info("the next hop %s has moved to %s", self._name, usable[0])
                    self.hop = self.hop._replace(host=usable[0])
                on_change(found)
