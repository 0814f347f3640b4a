"""Makes a `Heard` of a message."""

import sqlite3
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from spitguard.speech.activity import Phrases
from spitguard.speech.heard import Heard
from spitguard.speech.matching import Matcher
from spitguard.speech.recordings import Recordings, discarded_if_damaged
from spitguard.speech.whisper import Whisper


class Listener:
    def __init__(self, whisper: Whisper, fingerprints: Path, prompts: Iterable[bytes] = ()) -> None:
        self._whisper, self._path, self._prompts = whisper, fingerprints, list(prompts)
        self._matcher: Matcher | None = None
        self._identify(b"")

    def hear(self, ulaw: bytes) -> Heard:
        phrases = Phrases(ulaw)
        text, language = self._whisper.transcribe(phrases.pieces())
        return Heard(text, language, self._identify(phrases.alone()) if text else None)

    def _identify(self, ulaw: bytes) -> str | None:
        """A full disk or a damaged file costs the fingerprint, and never the words."""
        with suppress(sqlite3.Error, OSError), discarded_if_damaged(self._path):
            self._matcher = self._matcher or Matcher(Recordings(self._path), self._prompts)
            return self._matcher.identify(ulaw, time.time())
        self._matcher = None
        return None
