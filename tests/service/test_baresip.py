"""A real softphone takes each test, with and without Kamailio."""

from contextlib import ExitStack

import pytest

from tests.rig.baresip import baresip, ran_in_a_network_of_its_own
from tests.rig.kamailio import hooked, kamailio
from tests.rig.machine import free_port, wait_for
from tests.rig.phones import spoken_digits
from tests.rig.service import service


@pytest.mark.parametrize("way", ["direct", "kamailio"])
@pytest.mark.parametrize(("test", "length"), [("press_digit", 1), ("enter_code", 4)])
def test_a_real_caller_passes_and_both_ends_hear_each_other(request, tmp_path, way, test, length):
    if ran_in_a_network_of_its_own(request):
        return
    with ExitStack() as stack:
        caller = stack.enter_context(baresip(tmp_path, "2025550143", 600))
        callee = stack.enter_context(baresip(tmp_path, "2025550100", 900))
        port = free_port()
        settings = {"sip.listen": f"127.0.0.1:{port}", "sip.next_hop": f"127.0.0.1:{callee.port}"}
        if way == "kamailio":
            settings = hooked(tmp_path, port)
            stack.enter_context(kamailio(tmp_path, port, callee.port))
        running = stack.enter_context(service(tmp_path, settings, "--force", test))

        caller.do("dial", f"sip:2025550100@127.0.0.1:{port}")
        digits = wait_for(lambda: len(said := spoken_digits(caller.heard())) == length and said, "the digits")
        caller.do("sndcode", digits)
        wait_for(lambda: caller.hears(900) and callee.hears(600), "each to hear the other")
        callee.do("hangup")

        [call] = running.calls(ended=1)
        assert (call["action"], call["passed"], call["answered"], call["ended_by"]) == (
            test,
            True,
            True,
            "callee",
        )
        assert "sip:2025550143@" in (callee.folder / "log").read_text()
