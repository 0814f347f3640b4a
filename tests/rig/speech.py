"""The speech model, and real speech to give it."""

import csv
import fcntl
import subprocess
import sys
from pathlib import Path

import soundfile

from spitguard.media.g711 import Law
from tests.rig.machine import missing, samples

PAUSE = b"\xff" * 2000


def model_folder():
    """The default model, fetched and converted once for all runs."""
    folder = Path.home() / ".cache" / "spitguard-tests" / "model"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name("lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            command = [sys.executable, "-m", "spitguard.service.speech.worker", "prepare", folder]
            with subprocess.Popen(command, stdin=subprocess.PIPE) as worker:
                assert worker.wait() == 0, "the speech model could not be fetched"
    return folder


def with_speech():
    """Settings that turn speech on, which the rig leaves off."""
    return {"speech.transcribe": True, "speech.model": model_folder()}


def ulaw(path):
    sound, rate = soundfile.read(path, dtype="int16")
    assert rate == 8000
    return Law.PCMU.encode(sound)


def asterisk_voice(language):
    """The folder of Debian's asterisk-core-sounds-LANGUAGE-wav."""
    folders = sorted(Path("/usr/share/asterisk/sounds").glob(f"{language}_*_*"))
    return folders[0] if folders else missing(f"asterisk-core-sounds-{language}-wav is not installed")


def robocalls():
    """Two takes of one recording."""
    return [ulaw(path) for path in sorted(samples("speech/robocalls").glob("*.wav"))]


def people():
    """Each caller's audio and words."""
    folder = samples("speech/people")
    with (folder / "transcripts.csv").open() as file:
        return [(ulaw(folder / row["file"]), row["transcript"]) for row in csv.DictReader(file)]


def spoken(digits, speaker="jackson", take=0):
    """The digits, with a quarter of a second of silence around each."""
    folder = samples("speech/digits")
    return PAUSE + b"".join(ulaw(folder / f"{digit}_{speaker}_{take}.wav") + PAUSE for digit in digits)
