"""Offer and answer (RFC 3264) for one stream of G.711 with telephone events."""

import re
import secrets
from dataclasses import dataclass

from spitguard.sip.sdp import Media, SdpError, parse_sdp

G711 = {0: "PCMU", 8: "PCMA"}
_EVENTS = "telephone-event"
_PLAIN_RTP = ("RTP/AVP", "RTP/AVPF")
_ORIGIN = re.compile(r"^o=[^\r\n]*", re.MULTILINE)
_SECTION = re.compile(r"^(?=m=)", re.MULTILINE)
_MIRRORED = {"sendonly": "recvonly", "recvonly": "sendonly"}


@dataclass(frozen=True)
class AgreedAudio:
    """Where and how the other side wants its audio."""

    host: str
    port: int
    codecs: dict[int, str]
    """Its G.711 payload types, the one to send first."""
    events: int | None
    listening: bool
    """False while it has us on hold."""


class Negotiation:
    """Our side of one session, over all of its offers and answers."""

    def __init__(self, host: str, port: int) -> None:
        self._host, self._port = host, port
        self._address = f"IN IP{6 if ':' in host else 4} {host}"
        self._id = self._version = secrets.randbelow(2**31)
        self._streams = [Media("audio", port, "RTP/AVP", [])]
        self._ours = self._streams[0]
        self._formats = {**G711, 101: _EVENTS}
        self._last_sent = ""

    def offer(self) -> bytes:
        return self._describe("sendrecv")

    def accept(self, answer: bytes) -> AgreedAudio:
        return self._choose(parse_sdp(answer))[1]

    def answer(self, offer: bytes) -> tuple[bytes, AgreedAudio]:
        """Take the first usable stream and decline the rest. An SdpError leaves the session as it was."""
        streams = parse_sdp(offer)
        self._ours, agreement = self._choose(streams)
        self._streams = streams
        self._formats = dict([next(iter(agreement.codecs.items()))])
        if agreement.events is not None:
            self._formats[agreement.events] = _EVENTS
        return self._describe(_MIRRORED.get(self._ours.direction, self._ours.direction)), agreement

    def forward(self, sdp: bytes, offer: bytes = b"") -> bytes:
        """Someone else's description, as our next one: an answer to `offer`, or else an offer.

        Within a session the origin stays the same, and no media line may go (section 8).
        """
        head, *sections = _SECTION.split(sdp.decode("latin-1").rstrip() + "\r\n")
        if offer:
            del sections[offer.count(b"\nm=") :]
        else:
            sections += map(_declined, self._streams[len(sections) :])
        media = "".join(sections)
        origin = self._origin(_ORIGIN.sub("", head) + media)
        return (_ORIGIN.sub(origin, head) + media).encode("latin-1")

    def _origin(self, described: str) -> str:
        self._version += described != self._last_sent
        self._last_sent = described
        return f"o=- {self._id} {self._version} {self._address}"

    def _choose(self, streams: list[Media]) -> tuple[Media, AgreedAudio]:
        audio = _some([s for s in streams if s.kind == "audio" and s.port], "has no audio")
        plain = _some([s for s in audio if s.protocol.upper() in _PLAIN_RTP], "has only encrypted audio")
        stream = _some([s for s in plain if _codecs(s)], "has no common codec (G.711 is needed)")[0]
        if stream.host is None:
            raise SdpError("the SDP names no address for its audio")
        nowhere = stream.host in ("0.0.0.0", "::")
        if not nowhere and (":" in stream.host) != (":" in self._host):
            raise SdpError("the SDP asks for audio over another IP version than the call's")
        events = next((number for number, name in _encodings(stream).items() if name == _EVENTS), None)
        listening = stream.direction in ("sendrecv", "recvonly") and not nowhere
        return stream, AgreedAudio(stream.host, stream.port, _codecs(stream), events, listening)

    def _describe(self, direction: str) -> bytes:
        media = "".join(
            self._our_stream(direction) if stream is self._ours else _declined(stream)
            for stream in self._streams
        )
        return f"v=0\r\n{self._origin(media)}\r\ns=-\r\nc={self._address}\r\nt=0 0\r\n{media}".encode()

    def _our_stream(self, direction: str) -> str:
        lines = [f"m=audio {self._port} {self._ours.protocol} {' '.join(map(str, self._formats))}"]
        for number, name in self._formats.items():
            lines.append(f"a=rtpmap:{number} {name}/8000")
            if name == _EVENTS:
                lines.append(f"a=fmtp:{number} 0-15")
        return "\r\n".join([*lines, "a=ptime:20", f"a={direction}", ""])


def _some(streams: list[Media], otherwise: str) -> list[Media]:
    if not streams:
        raise SdpError(f"the SDP {otherwise}")
    return streams


def _declined(stream: Media) -> str:
    return f"m={stream.kind} 0 {stream.protocol} {stream.formats[0] if stream.formats else 0}\r\n"


def _encodings(stream: Media) -> dict[int, str]:
    """The lower-case name of each payload type that is mono at 8 kHz, in the sender's order."""
    found = {}
    for text in stream.formats:
        if text.isdigit() and len(text) <= 3 and (number := int(text)) < 128:
            name, _, rate = stream.rtpmap.get(text, G711.get(number, "").lower()).partition("/")
            if rate in ("", "8000", "8000/1"):
                found[number] = name
    return found


def _codecs(stream: Media) -> dict[int, str]:
    return {number: name.upper() for number, name in _encodings(stream).items() if name in ("pcmu", "pcma")}
