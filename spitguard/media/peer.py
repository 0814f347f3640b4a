"""Whose RTP a leg takes, and where it may send its own.

Whoever writes the SDP can name any address, so naming one is not enough to be sent audio that we make. A
host is *vouched for* if the call came from it or the operator listed it. Any other must send to us first and,
because that packet may be forged, gets at most three packets for each of its own until the caller has shown
that they hear us.

Audio that we only relay goes where the SDP says, as it would have without us.
"""

import math
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address

Address = tuple[str, int]

_AMPLIFICATION = 3
_PACKETS_TO_LATCH = 3
_PACKETS_TO_MOVE = 50  # from a new source, with none from the one that was latched
_MAX_CANDIDATES = 16
_REFUSALS_TO_DOUBT = 10


class Peer:
    """A peer may listen where its SDP says (RFC 3264 section 5.1) or, behind NAT, where it sends from.

    While the two differ and nothing shows which it is, both are sent audio.
    """

    def __init__(self, vouched: Callable[[str], bool], believed: bool) -> None:
        """With `believed`, the SDP comes from our own side, and audio goes wherever it says."""
        self.source: Address | None = None
        self.relay_to: tuple[Address, ...] = ()
        """Where the other leg's audio goes."""
        self._play_to: tuple[Address, ...] = ()
        self._vouched, self._believed = vouched, believed
        self._named: Address | None = None
        self._runs: Counter[Address] = Counter()
        self._refused = 0
        self._credit = 0.0
        self._confirmed = False
        self._bridged = believed

    def name(self, address: Address) -> None:
        """The SDP says that the peer is at `address`."""
        if address != self._named:
            self._named, self.source, self._confirmed = address, None, False
            self._route()

    def confirm(self) -> None:
        """The peer has shown that it hears us, so it listens where we play."""
        if self._play_to:
            self._confirmed = True
            self._route()

    def bridge(self) -> None:
        """Nothing that the peer sends is judged any more, so its audio may come from anywhere."""
        self._bridged = True

    def admits(self, source: Address) -> bool:
        if source != self.source:
            if source != self._named and not self._latches(source):
                self._refused += 1
                return False
            self.source = source
            self._route()
        if self._runs:
            self._runs.clear()
        self._refused = 0
        self._credit += _AMPLIFICATION
        return True

    def play_to(self) -> tuple[Address, ...]:
        """Where one more packet of our own making may go."""
        if self._credit < len(self._play_to):
            return ()
        self._credit -= len(self._play_to)
        return self._play_to

    @property
    def refused_audio(self) -> bool:
        """Whether the only audio that is arriving is audio that we turn away."""
        return self._refused >= _REFUSALS_TO_DOUBT

    @property
    def may_listen_elsewhere(self) -> bool:
        """Whether the peer may be listening at an address that we do not play to."""
        return self._play_to != self.relay_to

    def _latches(self, source: Address) -> bool:
        """Only a steady stream is followed, and the named address takes over whenever it is heard."""
        if self.source == self._named or not (self._bridged or self._is_own(source)):
            return False
        if len(self._runs) > _MAX_CANDIDATES:
            self._runs.clear()
        self._runs[source] += 1
        better = self.source is None or self._is_own(source) > self._is_own(self.source)
        return self._runs[source] >= (_PACKETS_TO_LATCH if better else _PACKETS_TO_MOVE)

    def _is_own(self, source: Address) -> bool:
        return self._named is not None and (source[0] == self._named[0] or self._vouched(source[0]))

    def _route(self) -> None:
        named, source = self._named, self.source
        assert named
        wanted = [source] if source else []
        if named != source and not (source and _is_behind_nat(named[0], source[0])):
            wanted.append(named)
        trusted = [one for one in wanted if self._believed or self._vouched(one[0])]
        self._play_to = tuple(one for one in wanted if one in trusted or (source and one[0] == source[0]))
        self.relay_to = self._play_to if self._confirmed else tuple(wanted)
        self._credit = math.inf if self._confirmed or len(trusted) == len(self._play_to) else 0


def _is_behind_nat(named: str, source: str) -> bool:
    with suppress(ValueError):
        return ip_address(source).is_global and not ip_address(named).is_global
    return False
