"""A user's file as bytes or as lines, gzipped or not."""

import gzip
import io
import json
from collections.abc import Iterator
from functools import partial
from typing import cast

MAX_LINE = 1 << 20
"""A longer line comes in pieces of this many characters."""


def unzipped(file: io.BufferedReader) -> io.BufferedReader:
    return cast(io.BufferedReader, gzip.GzipFile(fileobj=file)) if file.peek(2)[:2] == b"\x1f\x8b" else file


def lines_of(stream: io.BufferedReader) -> Iterator[str]:
    """Whatever the line ends are. A byte that is not Unicode text spoils one letter, not the file."""
    text = io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)[:4]), errors="replace")
    return iter(partial(text.readline, MAX_LINE), "")
