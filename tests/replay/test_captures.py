import gzip
import json
import socket
import subprocess

import dpkt
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spitguard.replay.capture import captured_calls
from spitguard.replay.past import Account
from spitguard.sip.message import parse
from spitsim.export import udp_frame
from tests.rig.invites import NOW, invite
from tests.rig.machine import program, samples
from tests.rig.service import spitguard

A, B = "192.0.2.7", "192.0.2.1"


def conversation(call_id="one", start=NOW):
    """A call that is challenged, retried, answered after 5 s and ended by the caller 60 s later."""
    first = invite(call_id=call_id, tag="a")
    second = first.replace(b"CSeq: 1", b"CSeq: 2")
    bye = first.replace(b"1 INVITE", b"3 BYE").replace(b"INVITE", b"BYE")
    return [
        (start, A, first),
        (start + 0.5, A, first),
        (start + 1, B, bytes(parse(first).reply(407, "Who", to_tag="x"))),
        (start + 2, A, second),
        (start + 5, B, bytes(parse(second).reply(200, "OK", to_tag="b"))),
        (start + 65, A, bye),
    ]


def over_udp(messages):
    return [(at, udp_frame(source, B if source == A else A, data, 5099)) for at, source, data in messages]


def capture(path, frames, link=1):
    with path.open("wb") as file:
        dpkt.pcap.Writer(file, 65_535, link).writepkts(frames)
    return path


def read(path):
    account = Account()
    with path.open("rb") as file:
        return list(captured_calls(file, path.name, account)), account


def test_public_captures_give_the_calls_that_tshark_finds():
    folder = samples("captures")
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        found = {parse(call.invite).call_id: call for call in read(folder / name)[0]}
        assert {key: (call.status, call.talk_seconds) for key, call in found.items()} == {
            call["call_id"]: (call["final_status"], pytest.approx(call["duration_s"], abs=1e-4))
            for call in expected["calls"]
        }, name


@pytest.mark.parametrize(
    ("link", "wrap"),
    [
        (1, lambda frame: frame),
        (1, lambda frame: frame[:12] + b"\x81\x00\x00\x05" + frame[12:]),
        (113, lambda frame: bytes(14) + frame[12:]),
        (276, lambda frame: frame[12:14] + bytes(18) + frame[14:]),
        (101, lambda frame: frame[14:]),
        (0, lambda frame: b"\x02\x00\x00\x00" + frame[14:]),
    ],
    ids=["ethernet", "vlan", "cooked", "cooked v2", "raw", "loopback"],
)
def test_a_call_is_rebuilt_across_retransmission_and_a_retry_on_any_link(tmp_path, link, wrap):
    frames = [(at, wrap(frame)) for at, frame in over_udp(conversation())]
    [call], _ = read(capture(tmp_path / "a.pcap", frames, link))
    assert (call.source, call.status, call.talk_seconds, call.ended_by) == (A, 200, 60, "caller")


@given(st.integers(30, 400), st.booleans())
def test_tcp_segments_are_put_together_in_any_size_and_order(tmp_path_factory, size, swapped):
    frames, positions = [], {A: 2**32 - 100, B: 7}
    for at, source, data in conversation():
        parts = []
        for start in range(0, len(data), size):
            segment = dpkt.tcp.TCP(
                seq=(positions[source] + start) % 2**32, flags=16, data=data[start : start + size]
            )
            ip = dpkt.ip.IP(src=socket.inet_aton(source), dst=bytes(4), p=6, data=segment)
            parts.append((at, bytes(ip)))
        frames += parts[:: -1 if swapped else 1] + parts[:1]
        positions[source] += len(data)
    [call], _ = read(capture(tmp_path_factory.mktemp("tcp") / "a.pcap", frames, 101))
    assert call.talk_seconds == 60


def test_pcapng_and_gzip_read_alike(tmp_path):
    plain = capture(tmp_path / "a.pcap", over_udp(conversation()))
    subprocess.run([program("editcap"), "-F", "pcapng", plain, tmp_path / "b"], check=True)
    (tmp_path / "c").write_bytes(gzip.compress((tmp_path / "b").read_bytes()))
    found = [json.loads(spitguard("replay", path, "--json").stdout) for path in (plain, tmp_path / "c")]
    assert found[0] == found[1]
    assert (found[0]["records"], found[0]["answered"], found[0]["talk_seconds"]) == (1, 1, 60)


def test_a_cut_off_capture_keeps_its_calls_and_says_where_it_ends(tmp_path):
    path = capture(tmp_path / "a.pcap", over_udp(conversation() + conversation("two", NOW + 100)))
    path.write_bytes(path.read_bytes()[:-20])
    calls, account = read(path)
    assert [call.talk_seconds for call in calls] == [60, None]
    assert (account.skipped, account.problems) == (
        1,
        ["a.pcap packet 12: the capture is cut off or damaged here"],
    )
