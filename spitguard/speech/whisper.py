"""Transcription by Whisper, on one thread for each job."""

import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
from faster_whisper.feature_extractor import FeatureExtractor
from tokenizers import Tokenizer

from spitguard.speech.activity import WIDE_RATE, Wave
from spitguard.speech.numerals import DIGIT_WORDS

_FULL_WINDOW, _SHORTEST_WINDOW, _MARGIN = 30, 8, 2  # seconds
_ENDING = 50  # positions of the encoder, which make a second
_TOKENS_A_SECOND = 10  # more than anyone says: it ends a decoder that repeats itself
_FAMILIAR = 5  # how much likelier than others we take the languages to be that we have prompts in
_PIECES_AT_ONCE = 2
_REPETITIVE = 2.0  # text that zlib shrinks by more is a decoder going round in circles


class Whisper:
    """It takes one message and one answer at a time, from a thread each."""

    def __init__(self, folder: Path) -> None:
        """`folder` has a model in CTranslate2's format."""
        self._model = ctranslate2.models.Whisper(
            str(folder), compute_type="int8", inter_threads=_PIECES_AT_ONCE + 1, intra_threads=1
        )
        if not self._model.is_multilingual:
            raise ValueError("the model knows only English; use one whose name does not end in .en")
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._mel = FeatureExtractor(self._model.n_mels)
        self._threads = ThreadPoolExecutor(_PIECES_AT_ONCE)
        self._ending = self._encode(np.zeros(0, np.float32), _FULL_WINDOW)[:, -_ENDING:].copy()

    def transcribe(self, pieces: list[Wave]) -> tuple[str, str | None]:
        """The words and their language."""
        if not pieces:
            return "", None
        encoded = list(self._threads.map(self.encode, pieces))
        language = self._language(max(encoded, key=np.size))

        def words(piece: Wave, encoding: Wave) -> str:
            most = _TOKENS_A_SECOND * (2 + len(piece) // WIDE_RATE)
            text, _ = self.decode(encoding, language, most)
            if len(text.encode()) > _REPETITIVE * len(zlib.compress(text.encode())):
                text, _ = self.decode(self._encode(piece, _FULL_WINDOW), language, most)
            return text

        text = " ".join(filter(None, self._threads.map(words, pieces, encoded)))
        return text, language if text else None

    def encode(self, wave: Wave) -> Wave:
        """Whisper was trained on windows of 30 s, which cost several times what one that just fits does.

        On a short window the decoder repeats itself, unless it is also shown how a full one ends.
        """
        window = max(_SHORTEST_WINDOW, len(wave) // WIDE_RATE + _MARGIN)
        return np.concatenate([self._encode(wave, window), self._ending], axis=1)

    def decode(self, encoded: Wave, language: str, most: int, context: str = "") -> tuple[str, float]:
        """At most `most` tokens, and their log probability. `context` is taken to have been said before."""
        start = ["<|startoftranscript|>", f"<|{language}|>", "<|transcribe|>", "<|notimestamps|>"]
        if context:
            before = self._tokenizer.encode(context, add_special_tokens=False).tokens
            start = ["<|startofprev|>", *before, *start]
        [result] = self._model.generate(
            _view(encoded),
            [start],
            beam_size=1,
            max_length=2 * max(most, len(start)),  # it generates at most half of this
            return_scores=True,
            length_penalty=0,
        )
        return self._tokenizer.decode(result.sequences_ids[0]).strip(), result.scores[0]

    def _encode(self, wave: Wave, window: int) -> Wave:
        mel = self._mel(np.pad(wave, (0, window * WIDE_RATE - len(wave))), padding=0)
        return np.array(self._model.encode(_view(mel[None])))

    def _language(self, encoded: Wave) -> str:
        [found] = self._model.detect_language(_view(encoded))
        chances: dict[str, float] = {token.strip("<|>"): chance for token, chance in found}
        return max(chances, key=lambda code: chances[code] * (_FAMILIAR if code in DIGIT_WORDS else 1))


def _view(array: Wave) -> Any:
    return ctranslate2.StorageView.from_array(np.ascontiguousarray(array))
