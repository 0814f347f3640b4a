"""Where the state directory keeps fingerprints, and how they leave it. None of this needs a worker."""

import asyncio
import time
from contextlib import closing
from pathlib import Path

from spitguard.speech.recordings import Recordings

_HOUR = 3600


def fingerprints_path(state: Path) -> Path:
    return state / "fingerprints.db"


def drop_recording(state: Path, recording: str) -> bool:
    """From any process, whether or not the service runs. False if there was no such recording."""
    if not fingerprints_path(state).exists():
        return False
    with closing(Recordings(fingerprints_path(state))) as recordings:
        return recordings.drop(recording)


async def expire_recordings(state: Path, days: float) -> None:
    """Keep dropping those that were last heard over `days` ago."""

    def expire() -> None:
        with closing(Recordings(fingerprints_path(state))) as recordings:
            recordings.expire(time.time() - days * 24 * _HOUR)

    while True:
        if fingerprints_path(state).exists():
            await asyncio.to_thread(expire)
        await asyncio.sleep(_HOUR)
