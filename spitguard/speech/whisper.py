"""Transcription by Whisper, on one thread for each job."""

from collections import Counter
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
from faster_whisper.feature_extractor import FeatureExtractor
from tokenizers import Tokenizer

from spitguard.speech.activity import WIDE_RATE, Wave, speech_in, widened

_WINDOW = 15
"""Seconds that the encoder is given. Whisper's own 30 cost more than twice as much, and read no better."""
_TOKENS_A_SECOND = 8  # more than anyone says: it ends a decoder that repeats itself
_BATCH = 4


class Whisper:
    def __init__(self, folder: Path, jobs: int = 1) -> None:
        """`folder` has a model in CTranslate2's format. So many `jobs` may run at once, sharing weights."""
        self._model = ctranslate2.models.Whisper(
            str(folder), compute_type="int8", inter_threads=jobs, intra_threads=1
        )
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._mel = FeatureExtractor(self._model.n_mels)

    def transcribe(self, ulaw: bytes) -> tuple[str, str | None]:
        """The words and their language."""
        pieces = speech_in(widened(ulaw), _WINDOW - 1)
        if not pieces:
            return "", None
        encoded = [self.encode(piece, _WINDOW) for piece in pieces]
        language = self._language(encoded[0])
        most = _TOKENS_A_SECOND * (2 + max(map(len, pieces)) // WIDE_RATE)
        texts = []
        for first in range(0, len(encoded), _BATCH):
            texts += self.decode(np.concatenate(encoded[first : first + _BATCH]), language, most)
        text = " ".join(filter(None, texts))
        return text, language if text else None

    def encode(self, wave: Wave, window: int) -> Wave:
        mel = self._mel(np.pad(wave, (0, max(0, window * WIDE_RATE - len(wave)))), padding=0)
        return np.array(self._model.encode(_view(mel[None])))

    def decode(self, encoded: Wave, language: str, most: int, context: str = "", **options: Any) -> list[str]:
        """At most `most` tokens for each window. `context` is taken to have been said before."""
        start = ["<|startoftranscript|>", f"<|{language}|>", "<|transcribe|>", "<|notimestamps|>"]
        if context:
            start = [
                "<|startofprev|>",
                *self._tokenizer.encode(context, add_special_tokens=False).tokens,
                *start,
            ]
        results = self._model.generate(
            _view(encoded),
            [start] * len(encoded),
            beam_size=1,
            max_length=2 * max(most, len(start)),
            **options,
        )
        return [self._tokenizer.decode(result.sequences_ids[0]).strip() for result in results]

    def _language(self, encoded: Wave) -> str:
        chances = Counter(dict(self._model.detect_language(_view(encoded))[0]))
        return str(chances.most_common(1)[0][0].strip("<|>"))


def _view(array: Wave) -> Any:
    return ctranslate2.StorageView.from_array(np.ascontiguousarray(array))
