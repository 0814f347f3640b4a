"""From frames to the SIP messages in them, with IP fragments and TCP segments put together."""

import re
import struct
from collections import OrderedDict
from collections.abc import Callable, Hashable
from ipaddress import ip_address
from typing import Any, TypeVar

import dpkt
import dpkt.sll2

from spitguard.sip.message import SipError
from spitguard.sip.stream import StreamFramer

_MAX_TRACKED, _MAX_PIECES = 4096, 64
_HOLE_SECONDS = 5.0
_SIP = re.compile(rb"[\r\n]*(?:SIP/2\.0 |[A-Z]{3,12} +(?i:sips?|tel|urn):)")
_PART_OF_SIP = re.compile(rb"[\r\n]*[A-Z][A-Za-z/2.0 ]{0,16}\Z")
_IP = (dpkt.ip.IP, dpkt.ip6.IP6)

# Whole UDP datagrams that begin as RTP does are most of a capture, and are not worth decoding.
_RTP = rb"(?:\x45.{5}[\x00\x40]\x00.\x11.{18}|[\x60-\x6f].{5}\x11.{41})[\x80-\xbf]"
_ETHERTYPE = rb"(?:\x81\x00..)?(?:\x08\x00|\x86\xdd)"


def _raw_ip(frame: bytes) -> Any:
    return _IP[frame[:1] >= b"\x60"](frame)


def _skipper(link_header: bytes) -> Callable[[bytes], object]:
    return re.compile(link_header + _RTP, re.DOTALL).match


LINKS: dict[int, tuple[Callable[[bytes], object], Callable[[bytes], Any]]] = {
    1: (_skipper(rb".{12}" + _ETHERTYPE), dpkt.ethernet.Ethernet),
    113: (_skipper(rb".{14}" + _ETHERTYPE), lambda frame: dpkt.ethernet.Ethernet(bytes(12) + frame[14:])),
    276: (_skipper(rb"(?:\x08\x00|\x86\xdd).{18}"), dpkt.sll2.SLL2),
    **dict.fromkeys((0, 108), (_skipper(rb".{4}"), lambda frame: _raw_ip(frame[4:]))),
    **dict.fromkeys((12, 14, 101, 228, 229), (_skipper(b""), _raw_ip)),
}
"""For each link type, a test for frames to skip, and a decoder."""

Kept = TypeVar("Kept")


def _tracked(table: OrderedDict[Hashable, Kept], key: Hashable, make: Callable[[], Kept]) -> Kept:
    if key not in table:
        table[key] = make()
        if len(table) > _MAX_TRACKED:
            table.popitem(last=False)
    table.move_to_end(key)
    return table[key]


class _Flow:
    """One direction of a TCP connection. After a hole, it resumes at a segment that starts a message."""

    def __init__(self) -> None:
        self._next: int | None = None
        self._ahead: dict[int, bytes] = {}
        self._moved_at = 0.0
        self._framer: StreamFramer | None = None

    def feed(self, segment: Any, at: float) -> list[bytes]:
        if segment.flags & dpkt.tcp.TH_SYN:
            self._next, self._ahead, self._framer, self._moved_at = segment.seq + 1, {}, None, at
        if not segment.data:
            return []
        if not self._ahead:
            self._moved_at = at
        self._ahead[segment.seq] = segment.data
        if self._next is None and _starts_message(segment.data):
            self._next = segment.seq
        elif len(self._ahead) > _MAX_PIECES or at - self._moved_at > _HOLE_SECONDS:
            self._next, self._framer = min(self._ahead), None
        messages = []
        while self._next is not None and (data := self._take(self._next)) is not None:
            self._next, self._moved_at = self._next + len(data), at
            messages += self._frame(data)
        return messages

    def _take(self, position: int) -> bytes | None:
        for sequence in self._ahead:
            if (overlap := (position - sequence) & 0xFFFFFFFF) < 2**31:
                return self._ahead.pop(sequence)[overlap:]
        return None

    def _frame(self, data: bytes) -> list[bytes]:
        if self._framer is None and _starts_message(data):
            self._framer = StreamFramer()
        try:
            return [one for one in self._framer.feed(data) if _SIP.match(one)] if self._framer else []
        except SipError:
            self._framer = None
            return []


def _starts_message(data: bytes) -> bool:
    return bool(_SIP.match(data) or _PART_OF_SIP.match(data))


class Reassembler:
    def __init__(self) -> None:
        self._fragments: OrderedDict[Hashable, dict[int, tuple[bytes, bool]]] = OrderedDict()
        self._flows: OrderedDict[Hashable, _Flow] = OrderedDict()

    def messages(self, decode: Callable[[bytes], Any], frame: bytes, at: float) -> tuple[str, list[bytes]]:
        """The sender's address, and the messages that this frame completes."""
        try:
            layer, ip = decode(frame), None
            while isinstance(layer, dpkt.Packet) and not isinstance(layer, (dpkt.udp.UDP, dpkt.tcp.TCP)):
                if isinstance(layer, (dpkt.icmp.ICMP, dpkt.icmp6.ICMP6)):
                    return "", []  # it quotes a message that was not delivered
                ip = layer if isinstance(layer, _IP) else ip
                layer = self._payload(layer) if layer is ip else layer.data
        except (dpkt.Error, struct.error, LookupError, AttributeError):  # dpkt's ways to refuse a frame
            return "", []
        found = []
        if ip is not None and isinstance(layer, dpkt.udp.UDP) and _SIP.match(layer.data):
            found = [layer.data]
        elif ip is not None and isinstance(layer, dpkt.tcp.TCP):
            found = _tracked(self._flows, (ip.src, layer.sport, ip.dst, layer.dport), _Flow).feed(layer, at)
        return str(ip_address(ip.src)) if found and ip is not None else "", found

    def _payload(self, ip: Any) -> Any:
        """What an IP packet carries; of a fragment, the whole once every part has come."""
        if isinstance(ip, dpkt.ip.IP):
            name, offset, more, protocol = ip.id, ip.offset * 8, ip.mf, ip.p
        elif (header := ip.extension_hdrs.get(dpkt.ip.IP_PROTO_FRAGMENT)) is not None:
            name, offset, more, protocol = header.id, header.frag_off * 8, header.m_flag, header.nxt
        else:
            return ip.data
        if not (offset or more):
            return ip.data
        key = ip.src, ip.dst, name
        pieces: dict[int, tuple[bytes, bool]] = _tracked(self._fragments, key, dict)
        if len(pieces) < _MAX_PIECES:
            pieces[offset] = bytes(ip.data), bool(more)
        whole, more = b"", True
        while more and len(whole) in pieces and pieces[len(whole)][0]:
            data, more = pieces[len(whole)]
            whole += data
        if more:
            return None
        del self._fragments[key]
        return dpkt.ip.IP.get_proto(protocol)(whole)
