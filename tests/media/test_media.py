import subprocess

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from spitguard.media.dtmf import Presses, key_in_info
from spitguard.media.g711 import Law
from spitguard.media.prompts import NAMES, Prompts
from spitguard.media.rtp import Packet, parse_rtp
from spitguard.media.tones import KEYPAD, ToneDetector, chord, find_tones, key_tone, silence
from spitguard.service.calls.audio_pool import AudioPool
from spitguard.service.calls.audio_settings import AudioSettings
from spitguard.sip.sdp import SdpError
from tests.rig.machine import program


def keys_heard(samples, law=Law.PCMU):
    detector, keys = ToneDetector(), ""
    for n, start in enumerate(range(0, len(samples), 160)):
        detector.feed(Packet(0, n, start, 1, law.encode(samples[start : start + 160])), law)
        keys += "".join(key for _, key, new in find_tones([detector]) if new)
    return keys


@pytest.mark.parametrize(("law", "name"), [(Law.PCMU, "ul"), (Law.PCMA, "al")])
def test_g711_decodes_as_sox_does_and_encodes_back(law, name):
    codes = bytes(range(256))
    command = [program("sox"), "-t", name, "-r", "8000", "-c", "1", "-", "-t", "s16", "-"]
    levels = np.frombuffer(subprocess.run(command, input=codes, capture_output=True).stdout, np.int16)
    assert law.decode(codes).tolist() == law.decode(law.encode(levels)).tolist() == levels.tolist()


@pytest.mark.parametrize("law", Law)
def test_each_tone_is_one_key_even_in_noise(law):
    keys = "".join(KEYPAD) + "55"
    sound = np.concatenate(
        [part for key in keys for part in (silence(0.073), key_tone(key, 0.08))] + [silence(0.2)]
    )
    noise = np.random.default_rng(0).normal(0, 200, len(sound)).astype(np.int16)
    assert keys_heard(sound + noise, law) == keys


def test_our_own_prompts_played_back_press_no_key():
    prompts = Prompts()
    assert (
        keys_heard(np.concatenate([Law.PCMU.decode(prompts[name].encoded(Law.PCMU)) for name in NAMES])) == ""
    )


def test_a_press_that_comes_by_two_routes_counts_once():
    presses = Presses()
    reports = [("event", 0), ("info", 0.1), ("event", 0.4), ("info", 0.5)]
    assert [presses.counts("5", route, True, at) for route, at in reports] == [True, False, True, False]
    assert (
        key_in_info("application/dtmf", b"11")
        == key_in_info("Application/DTMF-Relay", b"Signal= #\r\n")
        == "#"
    )


@given(
    st.integers(0, 34),
    st.integers(0, 65_535),
    st.integers(0, 2**32 - 1),
    st.binary(min_size=1),
    st.booleans(),
)
def test_rtp_round_trip(kind, sequence, timestamp, payload, marker):
    packet = Packet(kind, sequence, timestamp, 7, payload, marker)
    assert parse_rtp(bytes(packet)) == packet


def test_a_recording_at_any_rate_replaces_its_prompt_and_a_misnamed_one_is_refused(tmp_path):
    tone = np.repeat(chord([500], 1, 3000), 6)
    soundfile.write(tmp_path / "Press-Digit.WAV", np.column_stack([tone, tone]), 48_000, format="WAV")
    heard = Law.PCMU.decode(Prompts(tmp_path)["press_digit"].encoded(Law.PCMU))
    assert np.abs(np.fft.rfft(heard, 8000)).argmax() == 500
    soundfile.write(tmp_path / "retyr.wav", tone, 48_000)
    with pytest.raises(ValueError, match=r"did you mean retry\.wav"):
        Prompts(tmp_path)


async def test_a_service_on_loopback_does_not_test_a_caller_whose_audio_is_elsewhere():
    audio = AudioPool(AudioSettings()).open("127.0.0.1", "127.0.0.1")
    audio.check_reach("127.0.0.2")
    with pytest.raises(SdpError, match="loopback"):
        audio.check_reach("192.0.2.7")
    audio.close()
