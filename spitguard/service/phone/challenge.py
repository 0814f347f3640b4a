"""The two tests."""

import secrets

from spitguard.bandit.policy import Action
from spitguard.media.prompts import Prompts
from spitguard.service.phone.audio import Audio

DIGITS = {Action.PRESS_DIGIT: 1, Action.ENTER_CODE: 4}
TRIES = 2


async def challenge(audio: Audio, prompts: Prompts, test: Action, patience: float) -> bool:
    """Speak random digits and wait for them, with new ones for the second try."""
    for attempt in range(TRIES):
        code = "".join(secrets.choice("0123456789") for _ in range(DIGITS[test]))
        words = [*["retry"] * bool(attempt), test.value, *code]
        if await audio.ask([prompts[word] for word in words], len(code), patience) == code:
            return True
    return False
