"""The secret that the console and the API ask for."""

import logging
import os
import re
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

log = logging.getLogger(__name__)

TOKEN_FILE = "token"
_WELL_FORMED = re.compile(r"[A-Za-z0-9._~+/=-]{16,256}")


def load_token(directory: Path) -> str:
    """The state directory's token, made on first use. Trouble with the file never stops the service."""
    fresh = secrets.token_urlsafe(32)
    try:
        with suppress(FileNotFoundError):
            return read_token(directory)
        _write(directory / TOKEN_FILE, fresh)
    except (OSError, ValueError) as error:
        log.error("the API will refuse every token until this is mended and the service restarted: %s", error)
    return fresh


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
