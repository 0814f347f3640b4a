import pytest

from spitguard.sip.sdp import SdpError, sdp_of
from spitguard.sip.sdp_negotiation import Negotiation
from tests.rig.invites import SDP


def test_an_answer_takes_one_law_with_the_offer_s_numbers_and_declines_the_rest():
    offer = SDP.replace(b"m=audio", b"m=video 9 RTP/AVP 31\r\nm=audio").replace(b"0 8 101", b"18 8 0 96")
    answer, agreed = Negotiation("127.0.0.1", 20_002).answer(offer.replace(b":101", b":96") + b"a=sendonly\n")
    lines = answer.decode().splitlines()
    assert [line for line in lines if line[0] == "m"] == [
        "m=video 0 RTP/AVP 31",
        "m=audio 20002 RTP/AVP 8 96",
    ]
    assert (lines[-1], agreed.port, agreed.events, agreed.listening) == ("a=recvonly", 4000, 96, False)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"0 8 101", b"18", "no common codec"),
        (b"RTP/AVP", b"RTP/SAVP", "encrypted"),
        (b"c=IN IP4 127.0.0.1", b"c=IN IP6 ::1", "another IP version"),
        (b"4000", b"99999", "malformed media line"),
    ],
)
def test_an_offer_that_cannot_be_met_says_why(old, new, cause):
    with pytest.raises(SdpError, match=cause):
        Negotiation("127.0.0.1", 20_002).answer(SDP.replace(old, new))


def test_the_description_is_found_in_a_multipart_body():
    body = b"--x\r\nContent-Type: application/isup\r\n\r\n\x01\r\n"
    body += b"--x\r\nContent-Type: application/sdp\r\n\r\n%s\r\n--x--"
    assert sdp_of('multipart/mixed; boundary="x"', body % SDP) == SDP
