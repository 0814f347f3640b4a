"""Voice activity, by Silero VAD. Whisper invents words on silence and noise, so it is given only speech."""

import numpy as np
from faster_whisper.vad import VadOptions, get_speech_timestamps
from numpy.typing import NDArray
from scipy.signal import resample_poly

from spitguard.media.g711 import RATE, Law

Wave = NDArray[np.float32]

WIDE_RATE = 16_000
"""Of a `Wave`: both models were trained at it."""
_LONGEST_PIECE = 14
_PEAK, _MOST_GAIN = 0.5, 30
_OPTIONS = VadOptions(max_speech_duration_s=_LONGEST_PIECE, min_silence_duration_ms=200, speech_pad_ms=250)


class Phrases:
    """Where there is speech in some audio."""

    def __init__(self, ulaw: bytes) -> None:
        self._ulaw = ulaw
        wave = resample_poly(Law.PCMU.decode(ulaw).astype(np.float32) / 32768, WIDE_RATE, RATE)
        self.wave: Wave = wave * (_PEAK / np.abs(wave).max(initial=_PEAK / _MOST_GAIN))
        self.spans = [(span["start"], span["end"]) for span in get_speech_timestamps(self.wave, _OPTIONS)]

    def pieces(self) -> list[Wave]:
        """The phrases without the long pauses, joined into pieces of a length that Whisper is quick on."""
        pieces: list[Wave] = []
        for start, end in self.spans:
            piece = self.wave[start:end]
            if pieces and len(pieces[-1]) + len(piece) <= _LONGEST_PIECE * WIDE_RATE:
                piece = np.concatenate([pieces.pop(), piece])
            pieces.append(piece)
        return pieces

    def alone(self) -> bytes:
        """The audio with all else silenced: many callers share a ringing tone, hold music or a hum."""
        kept = bytearray(b"\xff" * len(self._ulaw))
        for start, end in self.spans:
            span = slice(start * RATE // WIDE_RATE, end * RATE // WIDE_RATE)
            kept[span] = self._ulaw[span]
        return bytes(kept)
