"""Calls rebuilt from a capture, across retransmissions, authentication retries and hops."""

import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, Literal

from spitguard.replay.frames import CutOff, frames
from spitguard.replay.packets import LINKS, Reassembler
from spitguard.replay.past import Account, PastCall
from spitguard.sip.address import parse_address
from spitguard.sip.message import Message, SipError, parse

_LINGER_SECONDS = 300
"""How long after a call seemed over its Call-ID still belongs to it, as it does for a retry."""
_LONGEST_SECONDS = 12 * 3600


@dataclass(slots=True)
class _Call:
    start: float
    last: float
    invite: bytes
    source: str
    tag: str | None
    sequences: set[int] = field(default_factory=set)
    status: int | None = None
    answered_at: float | None = None
    ended_by: Literal["caller", "callee"] | None = None

    def note(self, message: Message, at: float) -> None:
        sequence, method = message.cseq
        if self.ended_by:
            return
        if message.method == "BYE" and self.answered_at is not None:
            self.last, self.ended_by = at, "caller" if _tag(message, "from") == self.tag else "callee"
        elif self.answered_at is None and method == "INVITE":
            self.last = at
            if message.method and not _tag(message, "to"):
                self.sequences.add(sequence)
            elif message.status and message.status >= 200 and sequence in self.sequences:
                self.status = message.status
                self.answered_at = at if message.status < 300 else None

    def is_over(self, now: float) -> bool:
        talking = self.answered_at is not None and not self.ended_by
        return now - self.last > (_LONGEST_SECONDS if talking else _LINGER_SECONDS)

    def as_past(self, call_id: str) -> PastCall:
        answered = self.answered_at is not None
        talk = (
            max(self.last - self.answered_at, 0.0) if self.answered_at is not None and self.ended_by else None
        )
        call = PastCall(
            f"{call_id} {self.tag} {self.start // 86_400}", self.start, self.last, "in", answered, talk
        )
        return call._replace(
            invite=self.invite, source=self.source, ended_by=self.ended_by, status=self.status
        )


def captured_calls(stream: IO[bytes], name: str, account: Account) -> Iterator[PastCall]:
    calls: dict[str, _Call] = {}
    swept = 0.0
    for number, at, source, data in _messages(stream, name, account):
        try:
            message = parse(data)
            call = calls.get(message.call_id)
            if message.method == "INVITE" and not _tag(message, "to") and (not call or call.is_over(at)):
                tag = _tag(message, "from")
                if call:
                    yield call.as_past(message.call_id)
                call = calls[message.call_id] = _Call(at, at, data, source, tag)
            if call:
                call.note(message, at)
        except SipError as error:
            if data.lstrip().startswith(b"INVITE"):
                account.skip(f"{name} packet {number}", error)
        if at - swept > _LINGER_SECONDS:
            swept = at
            for call_id in [call_id for call_id, call in calls.items() if call.is_over(at)]:
                yield calls.pop(call_id).as_past(call_id)
    yield from (call.as_past(call_id) for call_id, call in calls.items())


def _messages(stream: IO[bytes], name: str, account: Account) -> Iterator[tuple[int, float, str, bytes]]:
    reassembler, number = Reassembler(), 0
    unknown: Counter[int] = Counter()
    try:
        for number, (at, link, frame) in enumerate(frames(stream), 1):
            if (kind := LINKS.get(link)) is None:
                unknown[link] += 1
            elif not kind[0](frame):
                source, messages = reassembler.messages(kind[1], frame, at)
                for message in messages:
                    yield number, at, source, message
    except (CutOff, EOFError, zlib.error):
        account.skip(f"{name} packet {number + 1}", CutOff())
    for link, count in unknown.items():
        account.skip(name, f"{count:,} packets have link type {link}, which is not supported")


def _tag(message: Message, header: str) -> str | None:
    value = message.get(header)
    return parse_address(value).tag if value else None
