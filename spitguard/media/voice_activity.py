"""When a caller is speaking, by loudness alone: cheap enough for every call, and enough to take turns."""

import re

import numpy as np
from numpy.typing import NDArray

from spitguard.media.g711 import FRAME, Law

_MAGNITUDES = np.abs(Law.PCMU.decode(bytes(range(256))).astype(np.float32))
_AUDIBLE = 20.0  # a frame's mean magnitude; about -56 dBm0
_FAINTEST_SPEECH, _LOUDEST_NOISE, _ABOVE_NOISE = 50.0, 600.0, 2.5
_SHORTEST_WORD = 5  # frames; a click is shorter
_MARGIN = 25  # frames of silence that are kept on each side of a sound


def loudness(ulaw: bytes | bytearray) -> NDArray[np.float32]:
    """Of each whole frame."""
    codes = np.frombuffer(ulaw, np.uint8, len(ulaw) // FRAME * FRAME)
    levels: NDArray[np.float32] = _MAGNITUDES.take(codes).reshape(-1, FRAME).mean(axis=1)
    return levels


def speaking(levels: NDArray[np.float32]) -> bytes:
    """A 1 for each frame that stands out from the line's noise, and a 0 for each other."""
    noise = np.partition(levels, len(levels) // 20)[len(levels) // 20] if len(levels) else 0.0
    return (levels > min(max(_ABOVE_NOISE * noise, _FAINTEST_SPEECH), _LOUDEST_NOISE)).tobytes()


def first_utterance(activity: bytes, start: int, pause: int) -> range | None:
    """The frames of the first speech from `start` on, up to a silence of `pause` frames."""
    for match in re.compile(rb"\x01(?:\x00{0,%d}\x01)*+" % (pause - 1)).finditer(activity, start):
        if match[0].count(1) >= _SHORTEST_WORD:
            return range(*match.span())
    return None


def without_silences(ulaw: bytes) -> bytes:
    """No silence lasts over a second, and one with nothing audible in it is empty."""
    audible = loudness(ulaw) > _AUDIBLE
    if audible.sum() < _SHORTEST_WORD:
        return b""
    kept = np.convolve(audible, np.ones(2 * _MARGIN + 1))[_MARGIN:-_MARGIN] > 0.5
    return np.frombuffer(ulaw, np.uint8, len(kept) * FRAME).reshape(-1, FRAME)[kept].tobytes()
