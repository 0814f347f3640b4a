"""A transcript as words, spelt one way whichever recogniser wrote it."""

import re

MAX_CHARACTERS, MAX_WORDS = 4000, 160
"""About a minute of speech. What comes later is not read."""
NUMBER = "0"
"""Stands for any run of numbers, in digits or in words."""

_NOISE = re.compile(r"\[[^\[\]]{0,40}\]|\([^()0-9]{0,40}\)")  # such as [BLANK_AUDIO] or (beep)
_TOKEN = re.compile(r"[^\W\d_]+(?:'[a-z]+)?|\d+")
_MONEY = re.compile(r"[$£€]\s?(\d[\d,.]*)")
_CLOCK = re.compile(r"(?<![a-z])([ap])\.\s?m\b")
_NUMBERS = frozenset(
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "  # noqa: SIM905
    "sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred "
    "thousand".split()
)


def words_of(transcript: str) -> list[str]:
    """No number survives, so nothing made from these can give away a code."""
    text = _NOISE.sub(" ", transcript[:MAX_CHARACTERS].lower().replace("\u2019", "'"))
    text = _CLOCK.sub(r"\1m", _MONEY.sub(r"\1 dollars ", text)).replace("%", " percent ")
    words: list[str] = []
    for token in _TOKEN.findall(text):
        word = NUMBER if token in _NUMBERS or token.isdigit() else token
        if not words or word != words[-1]:
            words.append(word)
    return words[:MAX_WORDS]
