"""G.711 in both laws, by table look-up."""

from enum import Enum

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.int16]

RATE = 8000
FRAME = 160
"""Samples, and so bytes, in each packet that we send."""
FRAME_SECONDS = FRAME / RATE


class Law(Enum):
    PCMU = "PCMU"
    PCMA = "PCMA"

    __hash__ = object.__hash__  # a law is a key for every packet, and Enum's own hash is slow

    def decode(self, data: bytes) -> Samples:
        return _LEVELS[self].take(np.frombuffer(data, np.uint8))

    def encode(self, samples: Samples) -> bytes:
        return _CODES[self].take(samples.view(np.uint16)).tobytes()

    def to(self, other: "Law", data: bytes) -> bytes:
        """`data`, which is in this law, in the other one."""
        return data if other is self else data.translate(_TRANSCODED[self])


def _tables(law: Law) -> tuple[Samples, NDArray[np.uint8]]:
    """The level of each code, and the code of each 16-bit sample.

    A magnitude falls in one of 8 segments of 16 equal steps, and is decoded as the middle of its step.
    """
    segment, step = np.divmod(np.arange(128), 16)
    if law is Law.PCMU:
        width, inverted = 8 << segment, 0x7F
        floor = (16 + step) * width - 132
    else:
        width, inverted = 8 << np.maximum(segment, 1), 0x55
        floor = (16 * (segment > 0) + step) * width
    middle = floor + width // 2
    levels = np.concatenate([-middle, middle])[np.arange(256) ^ inverted]
    samples = np.arange(65536, dtype=np.uint16).view(np.int16)
    magnitudes = np.searchsorted(floor, np.where(samples < 0, ~samples, samples), side="right") - 1
    codes = (magnitudes | (samples >= 0) << 7) ^ inverted
    return levels.astype(np.int16), codes.astype(np.uint8)


_LEVELS, _CODES = {}, {}
for _law in Law:
    _LEVELS[_law], _CODES[_law] = _tables(_law)
_TRANSCODED = {Law.PCMU: Law.PCMA.encode(_LEVELS[Law.PCMU]), Law.PCMA: Law.PCMU.encode(_LEVELS[Law.PCMA])}
