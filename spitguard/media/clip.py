"""Sound that is ready to send."""

import numpy as np

from spitguard.media.g711 import FRAME, Law, Samples


class Clip:
    """Samples at 8 kHz, filled up with silence to whole frames and encoded once in each law."""

    def __init__(self, samples: Samples) -> None:
        padded = np.pad(samples, (0, -len(samples) % FRAME))
        encoded = {law: law.encode(padded) for law in Law}
        self.frames = [
            {law: data[start : start + FRAME] for law, data in encoded.items()}
            for start in range(0, len(padded), FRAME)
        ]

    def encoded(self, law: Law) -> bytes:
        return b"".join(frame[law] for frame in self.frames)
