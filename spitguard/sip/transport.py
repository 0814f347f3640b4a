"""What the SIP layers need from the world outside: a way to send, and a clock."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

T1, T2 = 0.5, 4.0
"""RFC 3261's estimate of a round trip, and its longest gap between copies of a message."""
TIMEOUT = 64 * T1
"""Timers B, D, F, H and J."""
DEFAULT_PORT = 5060


class Hop(NamedTuple):
    """A neighbour. A dialog only ever talks to the one that it began with, whatever its headers name."""

    transport: str
    host: str
    port: int
    listening: int | None = None
    """Where to connect once a TCP connection from `port` has closed."""


class Timer(Protocol):
    def cancel(self) -> None: ...


class Clock(Protocol):
    """An asyncio loop is one."""

    def time(self) -> float: ...

    def call_later(self, delay: float, callback: Callable[[], object], /) -> Timer: ...


class Transport(Protocol):
    def send(self, data: bytes, hop: Hop) -> None: ...

    def address(self, hop: Hop) -> tuple[str, int]:
        """Our host and port, as that neighbour reaches us."""


class Repeater:
    """Sends a message again at doubling gaps until it is stopped, or gives up after `TIMEOUT`."""

    __slots__ = ("_clock", "_gap", "_give_up", "_left", "_longest", "_send", "_timer")

    def __init__(
        self, clock: Clock, send: Callable[[], None] | None, give_up: Callable[[], None], longest: float = T2
    ) -> None:
        """With no `send`, as on a reliable transport, it only waits."""
        self._clock, self._send, self._give_up, self._longest = clock, send, give_up, longest
        self._gap = T1 if send else TIMEOUT
        self._left = TIMEOUT - self._gap
        self._timer = clock.call_later(self._gap, self._fire)

    def stop(self) -> None:
        self._timer.cancel()

    def _fire(self) -> None:
        if self._left <= 0 or not self._send:
            self._give_up()
            return
        self._gap = min(2 * self._gap, self._longest, self._left)
        self._left -= self._gap
        self._timer = self._clock.call_later(self._gap, self._fire)
        self._send()
