"""Key presses from RFC 4733 events and SIP INFO, and counting a press once however many ways it comes."""

import re
from collections import deque
from dataclasses import dataclass
from typing import Literal

from spitguard.media.g711 import FRAME
from spitguard.media.rtp import Packet

Route = Literal["event", "info", "tone"]

EVENT_KEYS = "0123456789*#ABCD"
_SAME_PRESS_SECONDS = 1.0  # how long after a key's release another route may still report it
_STRAGGLER_SECONDS = 0.2  # how long after an event's end one of its earlier packets may still arrive
_SIGNAL = re.compile(rb"^[ \t]*(?:signal[ \t]*=[ \t]*)?(1[0-5]|[0-9*#a-d])[ \t\r]*$", re.I | re.M)


def key_in_info(content_type: str | None, body: bytes) -> str | None:
    kind = (content_type or "").partition(";")[0].strip().lower()
    if kind not in ("application/dtmf-relay", "application/dtmf") or not (match := _SIGNAL.search(body)):
        return None
    signal = match[1].decode().upper()
    return EVENT_KEYS[int(signal)] if signal.isdigit() else signal


@dataclass
class _Event:
    ssrc: int
    code: int
    timestamp: int
    duration: int = 0
    ended_at: float | None = None

    def includes(self, packet: Packet, end: bool, now: float) -> bool:
        if (packet.ssrc, packet.payload[0]) != (self.ssrc, self.code):
            return False
        later = (packet.timestamp - self.timestamp) & 0xFFFFFFFF
        if self.ended_at is None:
            # A long press goes on under a new timestamp (RFC 4733 section 2.5.1.3).
            return later == 0 or (not packet.marker and later <= self.duration + FRAME)
        if end:
            return later <= FRAME
        # Some senders give every press the same timestamp.
        return later == 0 and not packet.marker and now - self.ended_at < _STRAGGLER_SECONDS


class EventReader:
    """Tells presses apart by their timestamps, since the marker bit is often missing or lost."""

    def __init__(self) -> None:
        self._recent: deque[_Event] = deque(maxlen=4)

    def read(self, packet: Packet, now: float) -> tuple[str, bool] | None:
        """The key of an event packet and whether it is a new press; None if it is no key."""
        payload = packet.payload
        if len(payload) < 4 or payload[0] >= len(EVENT_KEYS):
            return None
        end = payload[1] > 0x7F
        known = next((event for event in self._recent if event.includes(packet, end, now)), None)
        event = known or _Event(packet.ssrc, payload[0], packet.timestamp)
        if not known:
            self._recent.appendleft(event)
        event.timestamp = packet.timestamp
        event.duration = max(event.duration, int.from_bytes(payload[2:4]))
        if end and event.ended_at is None:
            event.ended_at = now
        return EVENT_KEYS[event.code], not known


@dataclass
class _Press:
    key: str
    routes: set[Route]
    last_seen: float


class Presses:
    """Gateways often send one press by two routes. Each report is paired with one from another route."""

    def __init__(self) -> None:
        self._recent: deque[_Press] = deque(maxlen=16)

    def counts(self, key: str, route: Route, new: bool, now: float) -> bool:
        """Note that `route` reports `key` as down. True the first time that any route reports this press."""
        alike = [p for p in self._recent if p.key == key and now - p.last_seen < _SAME_PRESS_SECONDS]
        if not new:
            if alike:
                alike[-1].last_seen = now
            return False
        for press in alike:
            if route not in press.routes:
                press.routes.add(route)
                return False
        self._recent.append(_Press(key, {route}, now))
        return True
