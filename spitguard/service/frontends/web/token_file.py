"""The secret that the console and the API ask for."""

import asyncio
import logging
import os
import re
import secrets
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

log = logging.getLogger(__name__)

TOKEN_FILE = "token"
RETRY_SECONDS = 1.0
_WELL_FORMED = re.compile(r"[A-Za-z0-9._~+/=-]{16,256}")


@asynccontextmanager
async def kept_token(directory: Path) -> AsyncIterator[str]:
    """The state directory's token, made on first use. Trouble with the file never stops the service."""
    token, path, retrying = secrets.token_urlsafe(32), directory / TOKEN_FILE, None
    try:
        token = read_token(directory)
    except FileNotFoundError:
        try:
            _write(path, token)
        except OSError as error:
            log.error("the API will refuse every token until %s can be written: %s", path, error)
            retrying = asyncio.create_task(_write_when_possible(path, token))
    except (OSError, ValueError) as error:
        log.error("the API will refuse every token until this is mended and the service restarted: %s", error)
    try:
        yield token
    finally:
        if retrying:
            retrying.cancel()


async def _write_when_possible(path: Path, token: str) -> None:
    """A file that someone has put there meanwhile is left for the next start."""
    while True:
        await asyncio.sleep(RETRY_SECONDS)
        with suppress(OSError):
            if not path.exists():
                await asyncio.to_thread(_write, path, token)
                log.warning("%s is written, and the API takes that token", path)
            return


def read_token(directory: Path) -> str:
    path = directory / TOKEN_FILE
    token = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    if not _WELL_FORMED.fullmatch(token):
        raise ValueError(f"{path} must hold 16 to 256 letters and digits; delete it to have a new one made")
    return token


def _write(path: Path, token: str) -> None:
    """Readable by its owner alone, and either whole or absent after a crash."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.touch(mode=0o600)
        with draft.open("w") as file:
            print(token, file=file, flush=True)
            os.fsync(file)
        draft.replace(path)
