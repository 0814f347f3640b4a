"""Files that hold personal data or secrets."""

import os
import stat
from pathlib import Path
from typing import TextIO


def open_private(path: Path, encoding: str = "utf-8") -> TextIO:
    """Open for writing a file that only its owner can read, whether or not it is there already."""
    return open(path, "w", encoding=encoding, newline="", opener=_closed_to_others)


def _closed_to_others(path: str, flags: int) -> int:
    descriptor = os.open(path, flags & ~os.O_TRUNC, 0o600)
    found = os.fstat(descriptor)
    if not stat.S_ISREG(found.st_mode):  # a terminal or a pipe
        return descriptor
    try:
        if found.st_mode & 0o077:
            os.fchmod(descriptor, 0o600)
    except PermissionError:
        os.close(descriptor)
        raise ValueError(
            f"{path} would hold personal data, and cannot be closed to other users; write to another file"
        ) from None
    os.ftruncate(descriptor, 0)
    return descriptor
