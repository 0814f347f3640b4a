"""Small inputs of the kinds that fuzzing found, and a quick seeded search for more."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.targets import TARGETS, sip
from tests.rig.invites import invite


@pytest.mark.parametrize(
    "data",
    [
        invite(sender="<sip:+12025 0143@example.com>").replace(b"Contact", b"X"),
        invite(extra=["Record-Route: <sip:a\tb@127.0.0.1>"]),
    ],
)
def test_a_blank_in_a_caller_s_uri_does_not_break_our_bye(data):
    assert sip(data).times("BYE")


@pytest.mark.parametrize("name", TARGETS)
@given(st.integers(0, 900), st.integers(0, 20), st.binary(max_size=20))
def test_no_splice_finds_a_fault(name, at, cut, junk):
    target, seed = TARGETS[name]
    at %= len(seed)
    target(seed[:at] + junk + seed[at + cut :])
