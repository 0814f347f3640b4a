"""Hears the digits in a caller's answer."""

from spitguard.speech.activity import widened
from spitguard.speech.numerals import DIGIT_WORDS, read_digits
from spitguard.speech.whisper import Whisper

_WINDOW = 10


def hear_digits(whisper: Whisper, ulaw: bytes, count: int, language: str) -> str | None:
    context = " " + ", ".join(DIGIT_WORDS[language].split()) + "."
    [text] = whisper.decode(whisper.encode(widened(ulaw), _WINDOW), language, 8 + 3 * count, context)
    return read_digits(text, count, language)
