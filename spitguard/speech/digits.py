"""Hears the digits in a caller's answer."""

from spitguard.speech.activity import Phrases
from spitguard.speech.numerals import DIGIT_WORDS, may_be_misheard_digits, read_digits
from spitguard.speech.whisper import Whisper

_NO_PATTERN = 7, 2, 0, 5, 9, 3, 8, 1, 6, 4  # of the digits in the context, or Whisper would go on counting
_DOUBT = 0.8  # the log probability that a reading may lose for each digit, and once more for its end


def hear_digits(whisper: Whisper, ulaw: bytes, count: int, language: str) -> str | None:
    """Whisper mishears lone words unless it is led to expect digits, and then it hears them in anything.

    So it listens first with an open mind, and is led only if what it heard could be digits.
    """
    phrases = Phrases(ulaw)
    if not phrases.spans:
        return None
    encoded, most = whisper.encode(phrases.wave), 8 + 3 * count
    text, _ = whisper.decode(encoded, language, most)
    if (digits := read_digits(text, count, language)) or not may_be_misheard_digits(text, count):
        return digits
    names = DIGIT_WORDS[language].title().split()
    text, log_chance = whisper.decode(encoded, language, most, "".join(f" {names[n]}." for n in _NO_PATTERN))
    return read_digits(text, count, language) if log_chance >= -_DOUBT * (count + 1) else None
