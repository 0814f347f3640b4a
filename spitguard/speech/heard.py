"""What is made of a message's audio."""

from typing import NamedTuple

LONGEST_MESSAGE, LONGEST_UTTERANCE = 120, 10
"""The seconds of a message that are transcribed, and the most in which digits are looked for."""


class Heard(NamedTuple):
    text: str
    """Empty for silence or noise."""
    language: str | None
    """Such as "en". None if nothing was said."""
    recording: str | None
    """An id that all takes of the same audio share. None if too little was said to know it again."""
