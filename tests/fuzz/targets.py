"""What a fuzzer feeds. Each takes any bytes, and raises only if it has found a fault."""

from contextlib import suppress

from spitguard import Gatekeeper
from spitguard.media.dtmf import EventReader, key_in_info
from spitguard.media.g711 import Law
from spitguard.media.rtp import Stream, parse_rtp
from spitguard.media.tones import ToneDetector, find_tones
from spitguard.sip.message import SipError
from spitguard.sip.sdp import SdpError, parse_sdp, sdp_of
from spitguard.sip.sdp_negotiation import Negotiation
from spitguard.sip.stream import StreamFramer
from spitguard.store.log_writing import call_rows
from tests.rig.invites import SDP, identity, invite
from tests.rig.world import PEER, World

_GATE = Gatekeeper()


def sip(data):
    with suppress(SipError):
        list(StreamFramer().feed(data))
    with suppress(SipError):
        call_rows(_GATE.screen(data, "127.0.0.1"), None)
    assert not _GATE.faults
    world = World()
    with suppress(SipError):
        world.endpoint.receive(data, PEER)
    world.run_out()
    return world


def sdp(data):
    sdp_of("multipart/mixed;boundary=x", data)
    key_in_info("application/dtmf-relay", data)
    try:
        answer, _ = Negotiation("127.0.0.1", 20_002).answer(data)
    except SdpError:
        return
    assert len(parse_sdp(answer)) == len(parse_sdp(data))


def rtp(data):
    events, tones, stream = EventReader(), ToneDetector(), Stream()
    for packet in filter(None, map(parse_rtp, data.split(b"||"))):
        events.read(packet, 0.0)
        tones.feed(packet, Law.PCMU)
        list(find_tones([tones]))
        assert parse_rtp(stream.relayed(packet, 0, packet.payload)).payload == packet.payload


_HEADERS = [
    identity(attest="A", origid="x"),
    'P-Asserted-Identity: "A" <tel:+12025550143;verstat=TN-Validation-Passed>',
    "Record-Route: <sip:[::1]:5060;lr>",
    "Require: 100rel",
]
TARGETS = {
    "sip": (sip, invite(extra=_HEADERS)),
    "sdp": (sdp, SDP),
    "rtp": (rtp, b"\xb1\x65" + bytes(17) + b"\x01ext.\x05\x80\x01\x01\x01||\x80" + bytes(171)),
}
"""Each with an input to start from."""
