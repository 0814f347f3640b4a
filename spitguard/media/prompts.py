"""What callers are told: the voice that ships with us, or the operator's own recordings."""

import difflib
from pathlib import Path

import numpy as np
import soundfile

from spitguard.bandit.actions import TESTS
from spitguard.media.clip import Clip
from spitguard.media.g711 import RATE, Samples
from spitguard.media.tones import silence

NAMES = (*map(str, TESTS), "retry", "passed", "failed", "voicemail", *"0123456789")
MAX_SECONDS = 60
MAX_SAMPLES = MAX_SECONDS * 192_000 * 2

_VOICE = Path(__file__).with_name("voice")
_PAUSE = silence(0.25)
_PEAK = 16000
_QUIET = 0.01  # of the peak


class Prompts:
    """A clip for each of `NAMES`. Files in `folder` replace the prompts that they are named after."""

    def __init__(self, folder: Path | None = None) -> None:
        files = _recordings(_VOICE) | (_recordings(folder) if folder else {})
        self._clips = {name: Clip(np.concatenate([read_wav(path), _PAUSE])) for name, path in files.items()}

    def __getitem__(self, name: str) -> Clip:
        return self._clips[name]


def _recordings(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise ValueError(f"{folder}: no such folder of prompts")
    found: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if name := _prompt_named_by(path):
            if name in found:
                raise ValueError(f"{path} and {found[name].name} are both the prompt {name!r}; remove one")
            found[name] = path
    if not found:
        raise ValueError(f"{folder}: no prompts here; expected WAV files such as press_digit.wav")
    return found


def _prompt_named_by(path: Path) -> str | None:
    """None for files that are not meant as prompts, such as notes and an editor's project files."""
    name, suffix = path.stem.lower().removesuffix(".wav"), path.suffix.lower()
    name = name.strip().replace("-", "_").replace(" ", "_")
    if (
        name in NAMES
        and suffix in (".mp3", ".m4a", ".ogg", ".flac")
        and not path.with_suffix(".wav").exists()
    ):
        raise ValueError(f"{path}: prompts are WAV files; save it as {name}.wav")
    if suffix != ".wav" or name.startswith("."):
        return None
    if name not in NAMES:
        close = difflib.get_close_matches(name, NAMES, n=1)
        hint = f"did you mean {close[0]}.wav?" if close else f"the names are {', '.join(NAMES)}"
        raise ValueError(f"{path}: no prompt has this name; {hint}")
    return name


def read_wav(path: Path) -> Samples:
    """A recording as mono at 8 kHz and at the level of the other prompts, without the silence around it."""
    try:
        with path.open("rb") as stream, soundfile.SoundFile(stream) as file:
            rate = file.samplerate
            if file.frames > MAX_SECONDS * rate or file.frames * file.channels > MAX_SAMPLES:
                raise ValueError(f"{path}: too long; a prompt may last {MAX_SECONDS} s")
            sound = np.nan_to_num(file.read(file.frames, "float32", always_2d=True), posinf=0, neginf=0)
    except OSError as error:
        raise ValueError(f"{path}: {error.strerror}") from None
    except soundfile.LibsndfileError as error:
        raise ValueError(f"{path}: not a WAV file that can be read ({error.error_string})") from None
    mono = sound.mean(axis=1)
    if rate != RATE and mono.size:
        from scipy.signal import resample  # slow to import, and the shipped voice does not need it

        mono = resample(mono, max(round(len(mono) * RATE / rate), 1))
    peak = np.abs(mono).max(initial=0)
    if peak < 0.001:
        raise ValueError(f"{path}: the recording is silent")
    first, last = np.flatnonzero(np.abs(mono) > _QUIET * peak)[[0, -1]]
    samples: Samples = (mono[first : last + 1] * (_PEAK / peak)).astype(np.int16)
    return samples
