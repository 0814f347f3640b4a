"""Voice activity, by Silero VAD. Whisper invents words on silence and noise, so it is given only speech."""

import numpy as np
from faster_whisper.vad import VadOptions, get_speech_timestamps
from numpy.typing import NDArray
from scipy.signal import resample_poly

from spitguard.media.g711 import RATE, Law

Wave = NDArray[np.float32]

WIDE_RATE = 16_000
"""Of a `Wave`: both models were trained at it."""


def widened(ulaw: bytes) -> Wave:
    wave: Wave = resample_poly(Law.PCMU.decode(ulaw).astype(np.float32) / 32768, WIDE_RATE, RATE)
    return wave


def speech_in(wave: Wave, longest: float) -> list[Wave]:
    """What was said, without the long pauses, in pieces of at most `longest` seconds that end at pauses."""
    options = VadOptions(max_speech_duration_s=longest, min_silence_duration_ms=200, speech_pad_ms=250)
    pieces: list[Wave] = []
    for span in get_speech_timestamps(wave, options):
        phrase = wave[span["start"] : span["end"]]
        if pieces and len(pieces[-1]) + len(phrase) <= longest * WIDE_RATE:
            phrase = np.concatenate([pieces.pop(), phrase])
        pieces.append(phrase)
    return pieces
