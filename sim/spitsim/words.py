"""What callers say, and what a speech recogniser makes of it. The texts are in `scripts.toml`."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from random import Random
from typing import Any

from spitsim.draws import factor

_CHOICE, _SLOT, _DIGIT = re.compile(r"\[([^\[\]]*)\]"), re.compile(r"\{(\w+)\}"), re.compile("#")
_SENTENCE_END = re.compile(r"(?<=[.?!]) ")
_STARTS_LATE, _CUT_OFF, _REPEATS, _UNPUNCTUATED, _HEARS_THINGS = 0.12, 0.2, 0.15, 0.15, 0.04
"""Shares of transcripts. The last is of silences, in which a recogniser may find a word or two."""


@cache
def _texts() -> dict[str, Any]:
    return tomllib.loads((files("spitsim") / "scripts.toml").read_text(encoding="utf-8"))


def topics() -> list[str]:
    return list(_texts()["topics"])


@dataclass(frozen=True, slots=True)
class Script:
    """One sender's words. Nothing is written out until a call is listened to."""

    topic: str
    seed: int
    live: bool
    """A person words each call afresh. A machine changes only such things as names, times and codes."""
    region: str
    word_errors: float
    imitates: "Script | None" = None

    def heard(self, noise: str, speaks: bool) -> str:
        rng = Random(noise)
        if not speaks:
            return rng.choice(_texts()["phantoms"]) if rng.random() < _HEARS_THINGS else ""
        text = self.said(rng)
        if not self.live and rng.random() < _REPEATS:
            text = f"{text} {text}"
        return _transcribed(rng, text.split(), self.word_errors * factor(rng, 0.7))

    def said(self, call: Random) -> str:
        own = call if self.live else Random(self.seed)
        if self.imitates:
            opening = _SENTENCE_END.split(self.imitates.said(call))[:2]
            return " ".join([*opening, self._filled("{hook}", own, call)])
        return self._filled(own.choice(_texts()["topics"][self.topic]), own, call)

    def _filled(self, text: str, own: Random, call: Random) -> str:
        texts = _texts()
        fixed = texts["each_sender"] | texts[self.region]

        def slot(match: re.Match[str]) -> str:
            if match[1] in fixed:
                return self._filled(own.choice(fixed[match[1]]), own, call)
            return self._filled(call.choice(texts["each_call"][match[1]]), call, call)

        text = _CHOICE.sub(lambda match: own.choice(match[1].split("|")), text)
        return _SLOT.sub(slot, _DIGIT.sub(lambda _: str(own.randrange(10)), text))


def _transcribed(rng: Random, words: list[str], error_rate: float) -> str:
    if rng.random() < _STARTS_LATE:
        words = words[int(len(words) * rng.uniform(0.05, 0.35)) :]
    if rng.random() < _CUT_OFF:
        words = words[: 1 + int(len(words) * rng.uniform(0.25, 0.9))]
    heard = [_misheard(rng, word) if rng.random() < error_rate else word for word in words]
    text = " ".join(filter(None, heard)) or words[0]
    return re.sub(r"[.,?!]", "", text).lower() if rng.random() < _UNPUNCTUATED else text


def _misheard(rng: Random, word: str) -> str:
    """A recogniser writes real words: one that sounds alike, another ending, a small word, or none."""
    texts, bare = _texts(), word.strip(".,?!").lower()
    if bare in texts["sounds_like"]:
        return str(texts["sounds_like"][bare])
    small = rng.choice(texts["small_words"])
    return str(
        rng.choice(("", "", small, f"{small} {word}", bare[:-1] if bare.endswith("s") else f"{bare}s"))
    )
