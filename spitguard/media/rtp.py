"""RTP packets (RFC 3550), and the numbering of the one stream that a leg sends."""

import secrets
import struct
from typing import NamedTuple

from spitguard.media.g711 import FRAME

_HEADER = struct.Struct("!BBHII")
_PLAIN = 0x80
_PADDED, _EXTENDED, _SOURCES = 0x20, 0x10, 0x0F


class Packet(NamedTuple):
    payload_type: int
    sequence: int
    timestamp: int
    ssrc: int
    payload: bytes
    marker: bool = False

    def __bytes__(self) -> bytes:
        return _datagram(*self)


def _datagram(kind: int, sequence: int, timestamp: int, ssrc: int, payload: bytes, marker: bool) -> bytes:
    return _HEADER.pack(_PLAIN, marker << 7 | kind, sequence & 0xFFFF, timestamp & 0xFFFFFFFF, ssrc) + payload


def parse_rtp(data: bytes) -> Packet | None:
    """None for whatever else reaches a media port: RTCP, STUN, keep-alives and junk."""
    if len(data) <= _HEADER.size:
        return None
    flags, kind, sequence, timestamp, ssrc = _HEADER.unpack_from(data)
    if flags >> 6 != 2 or 192 <= kind <= 223:  # RTCP's packet types, RFC 5761 section 4
        return None
    payload = data[_HEADER.size :] if flags == _PLAIN else _inner_payload(data, flags)
    return Packet(kind & 0x7F, sequence, timestamp, ssrc, payload, kind > 0x7F) if payload else None


def _inner_payload(data: bytes, flags: int) -> bytes:
    start = _HEADER.size + 4 * (flags & _SOURCES)
    if flags & _EXTENDED:
        start += 4 + 4 * int.from_bytes(data[start + 2 : start + 4])
    padding = data[-1] if flags & _PADDED else 0
    return data[start : max(len(data) - padding, 0)]


class Stream:
    """Our own frames and relayed packets, numbered so that the receiver sees one unbroken source."""

    def __init__(self) -> None:
        self._ssrc = secrets.randbits(32)
        self._sequence = secrets.randbits(15)
        self._timestamp = secrets.randbits(31)
        self._following: int | None = None
        self._sequence_shift = self._timestamp_shift = 0
        self._resuming = True

    def frame(self, payload_type: int, payload: bytes) -> bytes:
        data = _datagram(payload_type, self._sequence, self._timestamp, self._ssrc, payload, self._resuming)
        self._sequence += 1
        self._timestamp += FRAME
        self._following, self._resuming = None, False
        return data

    def skip(self) -> None:
        """A frame's time passed with no frame of ours."""
        self._timestamp += FRAME
        self._resuming = True

    def relayed(self, packet: Packet, payload_type: int, payload: bytes) -> bytes:
        """Numbers are shifted rather than replaced, so that loss and reordering stay visible."""
        new_source = packet.ssrc != self._following
        if new_source:
            self._following = packet.ssrc
            self._sequence_shift = self._sequence - packet.sequence
            self._timestamp_shift = self._timestamp - packet.timestamp
        sequence = packet.sequence + self._sequence_shift
        timestamp = packet.timestamp + self._timestamp_shift
        if (sequence - self._sequence) & 0xFFFF < 0x8000:
            self._sequence, self._timestamp = sequence + 1, timestamp + len(payload)
        return _datagram(payload_type, sequence, timestamp, self._ssrc, payload, packet.marker or new_source)
