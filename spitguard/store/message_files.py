"""Messages' audio on disk: a draft while the caller speaks, and a WAV file from then on.

A draft is one line of JSON and then raw µ-law, so that it can be read however early it was cut off.
"""

import os
import wave
from pathlib import Path

import numpy as np

from spitguard.media.g711 import RATE, Law
from spitguard.store.directory import new_file

FOLDER_NAME = "messages"


def wav_path(directory: Path, message_id: str) -> Path:
    return directory / FOLDER_NAME / f"{message_id}.wav"


def write_wav(directory: Path, message_id: str, ulaw: bytes) -> int:
    """As 16-bit PCM, since browsers and phones do not all play µ-law. Gives the file's size."""
    path = wav_path(directory, message_id)
    path.parent.mkdir(0o700, exist_ok=True)
    with new_file(path) as unnamed, unnamed.open("wb") as file:
        with wave.open(file, "wb") as wav:
            wav.setparams((1, 2, RATE, len(ulaw), "NONE", ""))
            wav.writeframes(Law.PCMU.decode(ulaw).tobytes())
        file.flush()
        os.fsync(file)
        unnamed.replace(path)
        return file.tell()


def read_wav(directory: Path, message_id: str) -> bytes:
    """The µ-law that it was made of."""
    with wave.open(str(wav_path(directory, message_id))) as wav:
        return Law.PCMU.encode(np.frombuffer(wav.readframes(wav.getnframes()), np.int16))


def extend_draft(directory: Path, message_id: str, origin: bytes, ulaw: bytes | bytearray) -> None:
    """Write what the file still lacks, which also makes up for a write that failed."""
    path = _draft_path(directory, message_id)
    path.parent.mkdir(0o700, exist_ok=True)
    with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        header, size = origin + b"\n", file.tell()
        file.write(header[size:] + ulaw[max(0, size - len(header)) :])


def drafts(directory: Path) -> list[str]:
    return [path.stem for path in (directory / FOLDER_NAME).glob("*.draft")]


def read_draft(directory: Path, message_id: str) -> tuple[bytes, bytes]:
    """Its origin and its audio."""
    origin, _, ulaw = _draft_path(directory, message_id).read_bytes().partition(b"\n")
    return origin, ulaw


def remove_draft(directory: Path, message_id: str) -> None:
    _draft_path(directory, message_id).unlink(missing_ok=True)


def remove(directory: Path, message_id: str) -> None:
    remove_draft(directory, message_id)
    wav_path(directory, message_id).unlink(missing_ok=True)


def _draft_path(directory: Path, message_id: str) -> Path:
    return directory / FOLDER_NAME / f"{message_id}.draft"
