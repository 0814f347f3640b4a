"""Who may send SIP. Test traffic stays on loopback, so other hosts' bytes are handed to the protocols."""

import asyncio
from collections import Counter
from unittest.mock import Mock

import pytest

from spitguard.service.frontends.b2bua.transport import SocketTransport, _Connection, _Datagrams
from tests.rig.invites import invite


@pytest.mark.parametrize(
    ("host", "heard"),
    [
        ("127.0.0.2", True),
        ("::1", True),
        ("192.0.2.7", True),
        ("198.51.100.7", False),
        ("2001:db8::7", False),
    ],
)
def test_only_peers_and_loopback_are_heard_over_udp_and_tcp(host, heard):
    sockets, taken = SocketTransport(["192.0.2.0/24"], 5, Counter()), []
    sockets.on_message = lambda data, hop: taken.append(hop.transport)
    _Datagrams(sockets).datagram_received(invite(), (host, 5060))

    transport, connection = Mock(asyncio.Transport), _Connection(sockets)
    transport.get_extra_info.return_value = host, 5060
    connection.connection_made(transport)
    connection.data_received(invite())

    assert taken == (["UDP", "TCP"] if heard else [])
    assert sockets.counts["sip_from_strangers"] == (0 if heard else 2)
    assert transport.abort.called != heard
