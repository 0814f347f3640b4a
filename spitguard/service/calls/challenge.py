"""The DTMF tests: speak random digits, and wait for the caller to press them."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import suppress

from spitguard.bandit.actions import TESTS, Action
from spitguard.media.prompts import Prompts
from spitguard.service.calls.audio import Audio

TRIES = 2


class Attempt:
    """One code, and the keys pressed since its first digit began to be spoken.

    No digit follows itself in a code, so a key that bounces or is reported twice can count once.
    """

    def __init__(self, length: int, on_pass: Callable[[], None]) -> None:
        self.code = self._typed = ""
        while len(self.code) < length:
            self.code += secrets.choice([digit for digit in "0123456789" if digit != self.code[-1:]])
        self._on_pass = on_pass
        self._complete = False
        self._progress = asyncio.Event()

    @property
    def passed(self) -> bool:
        return self._typed == self.code

    def press(self, key: str) -> None:
        if self._complete or key == self._typed[-1:] or not (key.isdigit() or (key == "#" and self._typed)):
            return
        self._typed += key
        self._complete = key == "#" or len(self._typed) == len(self.code)
        self._progress.set()
        if self.passed:
            self._on_pass()

    async def wait(self, patience: float) -> None:
        """Until the caller is done, or has pressed nothing for `patience` seconds."""
        with suppress(TimeoutError):
            while not self._complete:
                self._progress.clear()
                async with asyncio.timeout(patience):
                    await self._progress.wait()


async def challenge(audio: Audio, prompts: Prompts, test: Action, patience: float, on_failure: str) -> bool:
    """Whether the caller passes. One who does not hears the prompt `on_failure`.

    A slow caller's answer counts until the next code is spoken, or that prompt ends.
    """
    await audio.play(prompts[test])
    for tries_left in reversed(range(TRIES)):
        attempt = Attempt(TESTS[test].digits, on_pass=audio.hush)
        audio.on_key = attempt.press
        await audio.play(*[prompts[digit] for digit in attempt.code])
        await attempt.wait(patience)
        if not attempt.passed:
            if tries_left:
                await audio.play(prompts["retry"], prompts[test])
            elif not audio.doubt:
                await audio.play(prompts[on_failure])
        if attempt.passed:
            return True
    return False
