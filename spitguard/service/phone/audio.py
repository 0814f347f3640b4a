"""The audio of one call leg: what it is played, the keys it presses, and its relay to another leg."""

import asyncio
import itertools
import socket
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from ipaddress import ip_address

from spitguard.media.clip import Clip
from spitguard.media.g711 import FRAME_SECONDS, Law
from spitguard.media.keys import EventReader, Presses, Route, key_in_info
from spitguard.media.peer import Peer
from spitguard.media.rtp import Packet, Stream, parse_rtp
from spitguard.media.tones import KEYPAD, ToneDetector, key_tone, ring_back, silence
from spitguard.sip.sdp import SdpError
from spitguard.sip.sdp_negotiation import G711, Agreement, Negotiation

Frame = dict[Law, bytes]

_SILENCE = Clip(silence(FRAME_SECONDS)).frames[0]
_RING_BACK = Clip(ring_back())
_KEY_TONES = {key: [*Clip(key_tone(key)).frames, _SILENCE, _SILENCE, _SILENCE] for key in KEYPAD}
_LONGEST_STALL = 100  # frames that prompts may wait, in all, for somewhere to go
_LONGEST_GAP = 50  # frames without relayed audio, after which silence keeps the peer from timing out
_MAX_DATAGRAM = 2048
_MAX_KEYS = 32
_FIRST_DYNAMIC_TYPE = 96


class Entry:
    """The digits that a caller types in answer to one prompt."""

    def __init__(self, count: int, patience: int) -> None:
        self.digits = ""
        self.done = asyncio.Event()
        self._count = count
        self._patience = self._frames_left = patience

    def press(self, key: str) -> None:
        if key.isdigit() and not self.done.is_set():
            self.digits += key
            self._frames_left = self._patience
        if len(self.digits) == self._count or (key == "#" and self.digits):
            self.done.set()

    def wait_a_frame(self) -> None:
        self._frames_left -= 1
        if self._frames_left <= 0:
            self.done.set()


class Audio:
    """Made by `AudioPool.open`, which calls `tick` once a frame."""

    def __init__(
        self, port: socket.socket, advertised: str, peer: Peer, on_close: Callable[["Audio"], None]
    ) -> None:
        self.tones = ToneDetector()
        self._port, self._peer, self._on_close = port, peer, on_close
        self._host, number = port.getsockname()[:2]
        self._negotiation = Negotiation(advertised, number)
        self._agreement = Agreement("", 0, G711, None, listening=False)
        self._laws: dict[int, Law] = {}
        self._payload_type, self._law = 0, Law.PCMU
        self._stream, self._events, self._presses = Stream(), EventReader(), Presses()
        self._entry: Entry | None = None
        self._typed_ahead: deque[str] = deque(maxlen=_MAX_KEYS)
        self._pressed_a_key = False
        self._playing: Iterator[Frame] | None = None
        self._finished = asyncio.Event()
        self._other: Audio | None = None
        self._stalled = self._idle = self._gap = 0
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(port.fileno(), self._receive)

    def offer(self) -> bytes:
        return self._negotiation.offer()

    def accept(self, answer: bytes) -> None:
        self._adopt(self._negotiation.accept(answer))

    def answer(self, offer: bytes) -> bytes:
        answer, agreement = self._negotiation.answer(offer)
        self._adopt(agreement)
        return answer

    def check_reach(self, sender: str) -> None:
        """An SdpError if we are on loopback and the peer, at `sender` until its SDP says, is elsewhere."""
        if not ip_address(self._host).is_loopback:
            return
        try:
            with socket.socket(self._port.family, socket.SOCK_DGRAM) as probe:
                probe.bind((str(ip_address(self._agreement.host or sender)), 0))
        except (OSError, ValueError):
            raise SdpError("its audio cannot reach a service that is reached on loopback") from None

    async def play(self, *clips: Clip) -> None:
        """Returns when the clips have been played, were cut short, or could not be sent (see `doubt`)."""
        self._start(frame for clip in clips for frame in clip.frames)
        finished = self._finished
        try:
            await finished.wait()
        finally:
            if not finished.is_set():
                self.hush()

    def ring(self) -> None:
        self._start(itertools.cycle(_RING_BACK.frames))

    def hush(self) -> None:
        self._playing = None
        self._finished.set()

    async def ask(self, clips: Iterable[Clip], count: int, patience: float) -> str:
        """Play the clips and collect up to `count` digits, which may be typed while they are spoken.

        It gives up `patience` seconds after the last word or key, and at once if nothing can be sent.
        """
        self._start(frame for clip in clips for frame in clip.frames)
        self._entry = entry = Entry(count, round(patience / FRAME_SECONDS))
        try:
            while self._typed_ahead and not entry.done.is_set():
                entry.press(self._typed_ahead.popleft())
            if self._is_open:
                await entry.done.wait()
            return entry.digits
        finally:
            self._entry = None
            self._typed_ahead.clear()
            self.hush()

    def info(self, content_type: str | None, body: bytes) -> bool:
        """Take the body of a SIP INFO. True if it was a key."""
        if key := key_in_info(content_type, body):
            self.note_key(key, "info", new=True)
        return key is not None

    def note_key(self, key: str, route: Route, new: bool) -> None:
        if self._presses.counts(key, route, new, time.monotonic()):
            (self._entry.press if self._entry else self._typed_ahead.append)(key)
            self._pressed_a_key = True

    def confirm(self) -> None:
        """The caller has shown that our audio reaches them."""
        self._peer.confirm()

    @property
    def doubt(self) -> str | None:
        """Why a failed test would say nothing about the caller; None if audio could flow both ways."""
        if not self._agreement.listening:
            return "the caller was not taking audio"
        # No NAT or firewall stands between us and a peer on this machine.
        remote = self._agreement.host != self._host and not self._agreement.host.startswith("127.")
        if remote and self._peer.refused_audio:
            return "its audio came from an address that is not the call's own (see audio.media_peers)"
        if self._stalled >= _LONGEST_STALL:
            return "its SDP names a host that sent too little audio to be trusted (see audio.media_peers)"
        if remote and self._peer.source is None and not self._pressed_a_key:
            return "none of its audio arrived (is a firewall closing audio.rtp_ports?)"
        return None

    @property
    def idle_seconds(self) -> float:
        """How long the peer has sent nothing."""
        return self._idle * FRAME_SECONDS

    def close(self) -> None:
        if self._is_open:
            self._loop.remove_reader(self._port.fileno())
            self._port.close()
            self._give_up()
            self._other = None
            self._on_close(self)

    def tick(self) -> None:
        self._idle += 1
        self._gap += 1
        if self._entry and not self._playing:
            self._entry.wait_a_frame()
        relaying = self._other and not self._playing and self._gap < _LONGEST_GAP
        if relaying or not (destination := self._agreement.listening and self._peer.next_destination()):
            self._stream.skip()
            if self._playing:
                self._stalled += 1
                if self._stalled >= _LONGEST_STALL:
                    self._give_up()
            return
        frame = next(self._playing, None) if self._playing else _SILENCE
        if frame is None:
            self.hush()
        self._send(self._stream.frame(self._payload_type, (frame or _SILENCE)[self._law]), destination)

    @property
    def _is_open(self) -> bool:
        return self._port.fileno() >= 0

    def _give_up(self) -> None:
        self.hush()
        if self._entry:
            self._entry.done.set()

    def _adopt(self, agreement: Agreement) -> None:
        self._agreement = agreement
        self._laws = {number: Law(name) for number, name in (G711 | agreement.codecs).items()}
        self._payload_type = next(iter(agreement.codecs))
        self._law = self._laws[self._payload_type]
        self._peer.name((agreement.host, agreement.port))

    def _start(self, frames: Iterator[Frame]) -> None:
        self.hush()
        if self._is_open:
            self._playing, self._finished = frames, asyncio.Event()

    def _send(self, data: bytes, destination: tuple[str, int]) -> None:
        try:  # noqa: SIM105 - suppress() would cost a tenth of the time of a packet
            self._port.sendto(data, destination)
        except OSError:
            pass  # no route or a full buffer: to RTP that is a lost packet

    def _receive(self) -> None:
        try:
            data, source = self._port.recvfrom(_MAX_DATAGRAM)
        except OSError:
            return
        if not (packet := parse_rtp(data)):
            return
        law = self._laws.get(packet.payload_type)
        if not self._peer.admits(source[:2], is_audio=law is not None):
            return
        self._idle = 0
        if law is None:
            self._receive_event(packet)
        elif other := self._other:
            other._forward(packet, other._payload_type, law.to(other._law, packet.payload))
        else:
            self.tones.feed(packet, law)

    def _receive_event(self, packet: Packet) -> None:
        # Some senders ignore the agreed number, and nothing else that is dynamic is four bytes long.
        unagreed = packet.payload_type >= _FIRST_DYNAMIC_TYPE and len(packet.payload) == 4
        if not (unagreed or packet.payload_type == self._agreement.events):
            return
        if not (event := self._events.read(packet, time.monotonic())):
            return
        key, new = event
        if not (other := self._other):
            self.note_key(key, "event", new)
        elif other._agreement.events is not None:
            other._forward(packet, other._agreement.events, packet.payload)
        elif new:
            waiting = itertools.islice(other._playing or (), _MAX_KEYS * len(_KEY_TONES[key]))
            other._start(iter([*waiting, *_KEY_TONES[key]]))

    def _forward(self, packet: Packet, payload_type: int, payload: bytes) -> None:
        if self._agreement.listening and not self._playing and (destination := self._peer.next_destination()):
            self._gap = 0
            self._send(self._stream.relayed(packet, payload_type, payload), destination)


def relay(one: Audio, other: Audio) -> None:
    """Join two legs, each in its own law, until they are closed."""
    for leg, opposite in ((one, other), (other, one)):
        leg.hush()
        leg._other, leg._gap = opposite, 0
