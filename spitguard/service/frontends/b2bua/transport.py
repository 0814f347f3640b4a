"""SIP over UDP and TCP, from and to the configured peers only."""

import asyncio
import socket
from collections import Counter, OrderedDict
from collections.abc import Callable
from functools import lru_cache, partial
from ipaddress import ip_address, ip_network
from typing import cast

from spitguard.sip.message import SipError
from spitguard.sip.stream import StreamFramer
from spitguard.sip.transport import Hop

_UNSENT_BYTES = 1 << 20
_CONNECT_SECONDS = 5
_RECEIVE_BUFFER = 4 << 20


class SocketTransport:
    """The `Transport` of a SIP endpoint."""

    def __init__(self, peers: list[str], max_connections: int, counts: Counter[str]) -> None:
        self.on_message: Callable[[bytes, Hop], None] = lambda data, hop: None
        self.on_unreachable: Callable[[Hop], None] = lambda hop: None
        self.counts = counts
        self.connections: OrderedDict[tuple[str, int], _Connection] = OrderedDict()
        self._peers = [ip_network(text) for text in peers]
        self._max_connections = max_connections
        self._host, self._port = "", 0
        self._udp: dict[bool, asyncio.DatagramTransport] = {}
        self._servers: list[asyncio.Server] = []
        self._connecting: set[asyncio.Task[None]] = set()
        self.accepts = lru_cache(maxsize=4096)(self._accepts)
        self._our_host = lru_cache(maxsize=256)(self._route_to)

    async def listen(self, host: str, port: int) -> None:
        """`::` stands for every address of both IP versions."""
        loop = asyncio.get_running_loop()
        self._host, self._port = host, port
        for each in (host, "0.0.0.0") if host == "::" else (host,):
            udp = socket.socket(_family(each), socket.SOCK_DGRAM)
            udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER)
            if ":" in each:
                udp.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
            self._udp[":" in each], _ = await loop.create_datagram_endpoint(
                partial(_Datagrams, self), sock=_bound(udp, each, self._port)
            )
            self._port = self._udp[":" in each].get_extra_info("sockname")[1]
            self._servers.append(await loop.create_server(partial(_Connection, self), each, self._port))

    def set_peers(self, peers: list[str]) -> None:
        self._peers = [ip_network(text) for text in peers]
        self.accepts.cache_clear()

    def address(self, hop: Hop) -> tuple[str, int]:
        return self._our_host(hop.host), self._port

    def send(self, data: bytes, hop: Hop) -> None:
        if hop.transport == "UDP":
            self._udp[":" in hop.host].sendto(data, (hop.host, hop.port))
            return
        fresh = hop.host, hop.listening or hop.port
        connection = self.connections.get((hop.host, hop.port)) or self.connections.get(fresh)
        if connection is None:
            connection = _Connection(self)
            self.admit(fresh, connection)
            task = asyncio.create_task(self._connect(connection, hop))
            self._connecting.add(task)
            task.add_done_callback(self._connecting.discard)
        connection.write(data)

    def admit(self, peer: tuple[str, int], connection: "_Connection") -> None:
        connection.peer = peer
        self.connections[peer] = connection
        if len(self.connections) > self._max_connections:
            self.counts["sip_connections_closed"] += 1
            next(iter(self.connections.values())).close()

    async def close(self) -> None:
        for opened in (self._udp.values(), self._servers, list(self.connections.values())):
            for each in opened:
                each.close()
        for task in self._connecting:
            task.cancel()
        await asyncio.gather(*self._connecting, return_exceptions=True)

    async def _connect(self, connection: "_Connection", hop: Hop) -> None:
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                source = self._our_host(hop.host), 0
                await loop.create_connection(lambda: connection, *connection.peer, local_addr=source)
        except OSError:
            connection.close()
            self.on_unreachable(hop)

    def _accepts(self, host: str) -> bool:
        address = ip_address(host)
        return address.is_loopback or any(address in network for network in self._peers)

    def _route_to(self, host: str) -> str:
        if not ip_address(self._host).is_unspecified:
            return self._host
        with socket.socket(_family(host), socket.SOCK_DGRAM) as probe:
            probe.connect((host, 9))  # sends nothing, but has the system pick a route
            return str(probe.getsockname()[0])


def _family(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def _bound(udp: socket.socket, host: str, port: int) -> socket.socket:
    try:
        udp.bind((host, port))
    except OSError:
        udp.close()
        raise
    return udp


class _Datagrams(asyncio.DatagramProtocol):
    def __init__(self, sockets: SocketTransport) -> None:
        self._sockets = sockets

    def datagram_received(self, data: bytes, source: tuple[str, int]) -> None:
        if not self._sockets.accepts(source[0]):
            self._sockets.counts["sip_from_strangers"] += 1
        elif not data.isspace():
            self._sockets.on_message(data, Hop("UDP", source[0], source[1]))


class _Connection(asyncio.Protocol):
    def __init__(self, sockets: SocketTransport) -> None:
        self.peer = "", 0
        self._sockets = sockets
        self._transport: asyncio.Transport | None = None
        self._waiting = bytearray()
        self._framer = StreamFramer()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        host, port = (transport.get_extra_info("peername") or ("0.0.0.0", 0))[:2]
        if not self._sockets.accepts(host):
            self._sockets.counts["sip_from_strangers"] += 1
            self._transport.abort()
            return
        self._sockets.admit((host, port), self)
        self._transport.write(bytes(self._waiting))
        self._waiting.clear()

    def data_received(self, data: bytes) -> None:
        if self._sockets.connections.get(self.peer) is not self:
            return
        self._sockets.connections.move_to_end(self.peer)
        if data == b"\r\n\r\n" and not self._framer.buffered:
            self.write(b"\r\n")  # RFC 5626's keep-alive
        try:
            for message in self._framer.feed(data):
                self._sockets.on_message(message, Hop("TCP", *self.peer))
        except SipError:
            self._sockets.on_message(self._framer.unfinished, Hop("TCP", *self.peer))
            self.close()

    def write(self, data: bytes) -> None:
        if self._transport is None:
            self._waiting += data
        elif self._transport.get_write_buffer_size() > _UNSENT_BYTES:
            self._transport.abort()
        elif not self._transport.is_closing():
            self._transport.write(data)

    def close(self) -> None:
        self.connection_lost(None)
        if self._transport:
            self._transport.abort()

    def connection_lost(self, error: Exception | None) -> None:
        if self._sockets.connections.get(self.peer) is self:
            del self._sockets.connections[self.peer]
