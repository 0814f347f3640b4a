"""Simulated traffic as the files that an operator would have: a capture, or call records."""

import heapq
import socket
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

import dpkt

from spitguard.bandit.policy import Action
from spitguard.files.table import write_table
from spitguard.sip.message import Message, parse
from spitsim.calls import SimulatedCall

_PBX = "192.0.2.1"
_COLUMNS = ("start", "caller", "name", "callee", "disposition", "talk_seconds")


def write_records(path: Path, calls: Iterable[SimulatedCall]) -> None:
    """Every call rings, as it would with no screener."""
    with path.open("w", encoding="utf-8", newline="") as file:
        write_table(file, _COLUMNS, map(_record, calls))


def _record(call: SimulatedCall) -> tuple[object, ...]:
    start = datetime.fromtimestamp(call.at, UTC).strftime("%Y-%m-%d %H:%M:%S")
    caller, name = call.shown
    talk = max(round(call.talk_seconds), 1) * call.answered
    return (
        start,
        (caller or "+anonymous")[1:],
        name,
        call.callee[1:],
        "ANSWERED" if talk else "NO ANSWER",
        talk,
    )


def write_capture(path: Path, calls: Iterable[SimulatedCall]) -> None:
    with path.open("wb") as file:
        writer = dpkt.pcap.Writer(file, snaplen=65_535)
        waiting: list[tuple[float, bytes]] = []
        for call in calls:
            for at, source, destination, message in _messages(call):
                heapq.heappush(waiting, (at, udp_frame(source, destination, message)))
            while waiting and waiting[0][0] <= call.at:
                at, frame = heapq.heappop(waiting)
                writer.writepkt_time(frame, at)
        writer.writepkts(sorted(waiting))


def udp_frame(source: str, destination: str, payload: bytes, port: int = 5060) -> bytes:
    udp = dpkt.udp.UDP(sport=port, dport=port, ulen=8 + len(payload), data=payload)
    ip = dpkt.ip.IP(src=socket.inet_aton(source), dst=socket.inet_aton(destination), p=17, data=udp)
    return bytes(dpkt.ethernet.Ethernet(data=ip))


def _messages(call: SimulatedCall) -> Iterator[tuple[float, str, str, bytes]]:
    invite, there, back = parse(call.invite), (call.source, _PBX), (_PBX, call.source)
    yield call.at, *there, call.invite
    yield call.at + 0.1, *back, bytes(invite.reply(180, "Ringing", to_tag="pbx"))
    final = invite.reply(*(200, "OK") if call.answered else (480, "Temporarily Unavailable"), to_tag="pbx")
    yield call.at + call.ring_seconds, *back, bytes(final)
    if call.answered and call.end_seen:
        ends = [final.get("from") or "", final.get("to") or ""][:: 1 if call.caller_hangs_up else -1]
        route = there if call.caller_hangs_up else back
        via = f"SIP/2.0/UDP {route[0]};branch=z9hG4bK{call.noise[:12]}"
        headers = [("via", via), ("from", ends[0]), ("to", ends[1]), ("call-id", invite.call_id)]
        bye = Message.request("BYE", f"sip:{route[1]}", [*headers, ("cseq", "103 BYE")])
        yield call.at + call.duration(Action.ALLOW), *route, bytes(bye)
