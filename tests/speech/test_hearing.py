"""Words and digits, from real speech."""

import numpy as np
import pytest

from spitguard.media.g711 import RATE, Law
from spitguard.speech.activity import Phrases
from spitguard.speech.digits import hear_digits
from spitguard.speech.numerals import read_digits
from spitguard.speech.whisper import Whisper
from tests.rig.speech import PAUSE, asterisk_voice, model_folder, people, robocalls, spoken, ulaw

pytestmark = pytest.mark.xdist_group("whisper")

NOISE = Law.PCMU.encode(np.random.default_rng(0).normal(0, 2000, 3 * RATE).astype(np.int16))
TONE = Law.PCMU.encode((8000 * np.sin(np.arange(3 * RATE) * 2 * np.pi * 440 / RATE)).astype(np.int16))


@pytest.fixture(scope="module")
def whisper():
    return Whisper(model_folder())


def said(language, *names):
    return PAUSE + b"".join(ulaw(asterisk_voice(language) / f"{name}.wav") for name in names) + PAUSE


@pytest.mark.parametrize("audio", [b"", b"\0", PAUSE * 20, NOISE, TONE], ids=range(5))
def test_nothing_is_heard_where_nothing_is_said(whisper, audio):
    assert whisper.transcribe(Phrases(audio).pieces()) == ("", None)
    assert hear_digits(whisper, audio, 1, "en") is None


def test_a_long_message_is_heard_whole_and_in_order(whisper):
    audio = people()[0][0] + PAUSE * 80 + robocalls()[0] + people()[7][0]
    text, _ = whisper.transcribe(Phrases(audio).pieces())
    assert text.index("Patricia") < text.index("Amazon") < text.index("Main Street")


def test_another_language_is_named(whisper):
    text, language = whisper.transcribe(Phrases(said("es", "vm-intro")).pieces())
    assert language == "es" and "mensaje" in text


@pytest.mark.parametrize(("language", "digit"), [("es", "8"), ("fr", "9"), ("it", "5")])
def test_a_digit_is_heard_in_the_callers_language(whisper, language, digit):
    assert hear_digits(whisper, said(language, f"digits/{digit}"), 1, language) == digit


def test_only_digits_are_an_answer(whisper):
    assert hear_digits(whisper, spoken("7", "george", 1), 1, "en") == "7"
    for audio in said("en", "vm-press", "digits/1"), said("en", "hello"), robocalls()[0][-4 * RATE :]:
        assert hear_digits(whisper, audio, 1, "en") is None


@pytest.mark.parametrize(
    ("text", "count", "language", "digits"),
    [
        ("Uh, seven.", 1, "en", "7"),
        ("Oh, 7", 1, "en", "7"),
        ("Seven. Seven.", 1, "en", "7"),
        ("four oh 71", 4, "en", "4071"),
        ("8 8 8 8 0", 4, "en", "8880"),
        ("Äh, zwo, FÜNF, null, drei!", 4, "de", "2503"),
        ("Euh... zéro", 1, "fr", "0"),
        ("Press one.", 1, "en", None),
        ("one moment", 1, "en", None),
        ("1 2", 1, "en", None),
        ("1 2 3", 4, "en", None),
        ("1 2 3 4 5", 4, "en", None),
        ("", 1, "it", None),
    ],
)
def test_digits_are_read_from_words(text, count, language, digits):
    assert read_digits(text, count, language) == digits


def test_a_decoder_that_repeats_itself_is_given_a_full_window(whisper, monkeypatch):
    monkeypatch.setattr("spitguard.speech.whisper._MARGIN", 1)  # too little silence, which brings it on
    for clip, words in people():
        text, _ = whisper.transcribe(Phrases(clip).pieces())
        assert len(text.split()) <= len(words.split()) + 5
