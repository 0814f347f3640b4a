"""Where the state directory keeps fingerprints, and how they leave it. None of this needs a worker."""

import asyncio
import time
from contextlib import closing
from pathlib import Path

from spitguard.speech.recordings import Recordings, discarded_if_damaged

_HOUR = 3600


def fingerprints_path(state: Path) -> Path:
    return state / "fingerprints.db"


def drop_recording(state: Path, recording: str) -> bool:
    """From any process, whether or not the service runs. False if there was no such recording."""
    path = fingerprints_path(state)
    if not path.exists():
        return False
    with discarded_if_damaged(path), closing(Recordings(path)) as recordings:
        return recordings.drop(recording)
    return False


async def expire_recordings(state: Path, days: float) -> None:
    """Keep dropping those that were last heard over `days` ago."""
    path = fingerprints_path(state)

    def expire() -> None:
        with discarded_if_damaged(path), closing(Recordings(path)) as recordings:
            recordings.expire(time.time() - days * 24 * _HOUR)

    while True:
        if path.exists():
            await asyncio.to_thread(expire)
        await asyncio.sleep(_HOUR)
