import contextlib
import json
from urllib.parse import unquote

import pytest
import sipmessage
from hypothesis import given
from hypothesis import strategies as st
from sippy.SipRequest import SipRequest

from spitguard.sip.address import parse_address, parse_uri, parse_via, quote
from spitguard.sip.message import MAX_HEADERS, MAX_MESSAGE_BYTES, Message, SipError, parse, parse_leniently
from spitguard.sip.stream import StreamFramer
from tests.rig.invites import SDP, invite
from tests.rig.machine import samples

REQUIRED = [("Via", "SIP/2.0/UDP a.example"), ("From", "<sip:a@b>"), ("Call-ID", "c"), ("CSeq", "1 INFO")]
values = st.text(st.characters(exclude_characters="\r\n", exclude_categories=["Cs"])).map(
    lambda s: s.strip(" \t")
)
names = st.from_regex(r"X-[A-Za-z0-9%.-]{1,10}", fullmatch=True)


@pytest.mark.parametrize("folder", ["invites", "rfc4475", "rfc5118"])
def test_public_samples_read_as_tshark_reads_them(folder):
    path = samples(folder)
    for name, expected in json.loads((path / "expected.json").read_text()).items():
        message = parse((path / name).read_bytes())
        assert (message.method, message.call_id) == (expected["method"], expected["call_id"]), name
        assert message.status == (expected["status"] and int(expected["status"])), name
        assert (message.get("user-agent") or "") == (expected["user_agent"] or "").strip(), name
        sender = parse_address(message.get("from"))
        if expected["from_user"] and name != "intmeth.dat":
            assert sender.uri.user == unquote(expected["from_user"].partition(";")[0]), name
        assert all(parse_via(item).host for item in message.items("via")), name
        assert parse(bytes(message)).body == message.body, name


@given(st.lists(st.tuples(names, values), max_size=8), st.binary(max_size=50))
def test_round_trip(extra, body):
    sent = Message.request("INFO", "sip:a@example.com", [*REQUIRED, *extra], body)
    read = parse(bytes(sent))
    assert (read.method, read.uri, read.body) == ("INFO", "sip:a@example.com", body)
    assert read.headers == [*sent.headers, ("content-length", str(len(body)))]


@given(st.integers(0, 500), st.integers(0, 30), st.binary(max_size=30))
def test_any_bytes_give_a_message_that_can_be_written_or_a_sip_error(at, cut, junk):
    whole = invite(call_id="x", tag="y", branch="z")
    for data in (junk, whole[:at], whole[:at] + junk + whole[at + cut :]):
        with contextlib.suppress(SipError):
            message = parse(data)
            assert message.call_id
            assert parse(bytes(message)).call_id == message.call_id


def test_other_parsers_read_what_we_write():
    name = 'Zoë "Z" <sip:x@y>'
    written = bytes(
        parse(invite(sender=f"{quote(name)} <sip:+12025550143@example.com>", call_id="c1", tag="t1"))
    )
    theirs = sipmessage.Message.parse(written)
    assert (theirs.call_id, theirs.from_address.name, theirs.body) == ("c1", name, SDP)
    sippy = SipRequest(bytes(parse(invite(call_id="c2", tag="t2"))).decode())
    assert (str(sippy.getHFBody("call-id")), sippy.getHFBody("from").getTag()) == ("c2", "t2")


def test_compact_names_any_case_and_folded_lines_read_as_the_long_form():
    message = parse(
        b"INVITE sip:a@b SIP/2.0\nV: SIP/2.0/UDP h\n"
        b"f: A\n <sip:a@b>\n\t;tag=1\nI:id\ncSEQ : 1 INVITE\nl: 2\n\nokay"
    )
    assert message.names == ("via", "from", "call-id", "cseq", "content-length")
    assert (message.get("from"), message.call_id, message.body) == ("A <sip:a@b> ;tag=1", "id", b"ok")


def test_a_latin_1_name_goes_out_as_it_came_in():
    data = invite(sender='"Zoë Ångström" <sip:1@b>', encoding="latin-1")
    assert "Zoë Ångström".encode("latin-1") in bytes(parse(data))


@pytest.mark.parametrize(
    ("data", "cause", "status", "answerable"),
    [
        (b"", "empty", 400, False),
        (b"GET / HTTP/1.1\r\n\r\n", "not a SIP request line", 400, False),
        (invite().replace(b"Call-ID", b"X-Call"), "Call-ID header is missing", 400, True),
        (invite().replace(b"1 INVITE", b"1 BYE"), "CSeq names BYE", 400, True),
        (invite().replace(b"1 INVITE", b"one"), "CSeq is not a number", 400, True),
        (invite(extra=["no colon here"]), "no colon", 400, True),
        (invite(extra=["Content-Length: -4"]), "Content-Length", 400, True),
        (invite().replace(b"SIP/2.0\r\n", b"SIP/7.0\r\n"), "version 7.0", 505, True),
        (invite(extra=["X: y"] * MAX_HEADERS), "limit is 256", 513, True),
        (invite(body=b"x" * MAX_MESSAGE_BYTES), "limit is 65,535", 513, False),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_messages_name_their_cause(data, cause, status, answerable):
    with pytest.raises(SipError, match=cause) as caught:
        parse(data)
    assert (caught.value.status, caught.value.partial is not None) == (status, answerable)


def test_a_value_cannot_start_a_new_header():
    with pytest.raises(SipError, match="line break"):
        bytes(Message.request("INFO", "sip:a@b", [*REQUIRED, ("Subject", "a\r\nRoute: <sip:c>")]))
    assert parse_address(quote('a"\r\nRoute: <sip:c>') + " <sip:a@b>").uri.text == "sip:a@b"


def test_a_uri_inside_a_quoted_name_is_only_a_name():
    address = parse_address('"<sip:boss@example.com>, x" <sip:+12025550199@[2001:DB8::1]:5070;lr>;tag=9')
    assert (address.name, address.tag) == ("<sip:boss@example.com>, x", "9")
    assert (address.uri.user, address.uri.host, address.uri.port) == ("+12025550199", "2001:db8::1", 5070)
    assert parse_uri("tel:+1-202-555-0143;verstat=x").user == "+1-202-555-0143"


@pytest.mark.parametrize(
    "sender",
    [
        "<sip:202@host:>",
        "<sip:202@host:99999>",
        "<sip:202:secret@[]>",
        "<tel:202?x=y>",
        'sip:202@host;note="<sip:303@host>"',
        "sip:202@host\rX: y",
        "sip:202@host:\0",
    ],
)
def test_the_caller_is_found_however_odd_the_rest_of_the_address(sender):
    assert parse_address(parse(invite(sender=sender)).get("from")).uri.user == "202"


@given(st.integers(0, 500), st.integers(0, 30), st.binary(max_size=30))
def test_lenient_reading_refuses_nothing(at, cut, junk):
    whole = invite(call_id="x", tag="y", branch="z", extra=["no colon here"])
    assert parse_leniently(whole).call_id == "x"
    for data in (junk, whole[:at], whole[:at] + junk + whole[at + cut :]):
        assert parse_leniently(data).method is not None


@given(st.lists(st.integers(1, 400), min_size=1, max_size=10), st.sampled_from([b"", b"\r\n", b"\r\n\r\n"]))
def test_a_stream_gives_the_same_messages_however_it_is_cut(sizes, keep_alive):
    messages = [invite(), invite(body=b""), invite(body=b"\r\n\r\n")]
    data, framer, found = keep_alive + keep_alive.join(messages), StreamFramer(), []
    while data:
        for size in sizes:
            found += framer.feed(data[:size])
            data = data[size:]
    assert (found, framer.buffered) == (messages, 0)


@pytest.mark.parametrize("data", [b"x" * 70_000, invite(extra=["l: 99999999"])], ids=["endless", "stated"])
def test_a_stream_refuses_a_message_past_the_limit_at_once(data):
    with pytest.raises(SipError, match="limit"):
        StreamFramer().feed(data)
