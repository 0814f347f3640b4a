"""Whose RTP a leg takes, and where it may send its own.

Whoever writes the SDP can name any address, so naming one is not enough to be sent audio. A host is
*vouched for* if the call came from it or the operator listed it. Any other must send to us first and,
because that packet may be forged, gets at most three packets for each of its own until the caller has
shown that they hear us.
"""

import math
from collections.abc import Callable

Address = tuple[str, int]

_AMPLIFICATION = 3
_PACKETS_TO_LATCH = 3
_REFUSALS_TO_DOUBT = 10


class Peer:
    def __init__(self, vouched: Callable[[str], bool], believed: bool) -> None:
        """With `believed`, the SDP comes from our own side, and audio goes wherever it says."""
        self._vouched, self._believed = vouched, believed
        self._named: Address | None = None
        self._destination: Address | None = None
        self._candidate: Address | None = None
        self._run = self._refused = 0
        self._credit = 0.0
        self._confirmed = False
        self.source: Address | None = None

    def name(self, address: Address) -> None:
        """The SDP says that the peer is at `address`."""
        if address != self._named:
            self._named, self.source = address, None
            self._send_to(address if self._believed or self._vouched(address[0]) else None)

    def confirm(self) -> None:
        self._confirmed = True
        self._credit = math.inf

    def admits(self, source: Address, is_audio: bool) -> bool:
        if source != self.source:
            if source != self._named and not (is_audio and self._latches(source)):
                self._refused += is_audio
                return False
            self.source = source
            self._send_to(source)
        self._refused = 0
        self._credit += _AMPLIFICATION
        return True

    def next_destination(self) -> Address | None:
        """Where one more packet may go."""
        if self._credit < 1:
            return None
        self._credit -= 1
        return self._destination

    @property
    def refused_audio(self) -> bool:
        """Whether the only audio that is arriving is audio that we turn away."""
        return self._refused >= _REFUSALS_TO_DOUBT

    def _latches(self, source: Address) -> bool:
        """Behind NAT, audio comes from another port, or from the host that sent the call.

        Only a steady stream is followed, and the named address takes over whenever it is heard.
        """
        if self.source or not self._named or not (source[0] == self._named[0] or self._vouched(source[0])):
            return False
        self._run = self._run + 1 if source == self._candidate else 1
        self._candidate = source
        return self._run >= _PACKETS_TO_LATCH

    def _send_to(self, address: Address | None) -> None:
        self._destination = address
        unlimited = address and (self._believed or self._confirmed or self._vouched(address[0]))
        self._credit = math.inf if unlimited else 0
