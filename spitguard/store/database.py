"""The SQLite file: opening it without ever harming it, and saying plainly what is wrong with it."""

import json
import os
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from spitguard.store.directory import make_private

FILE_NAME = "spitguard.db"
FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"SPIT")
CHECKED_BYTES = 32 << 20
"""A file up to this size is checked whole before it is written to. In a larger one damage shows when met."""


class StoreError(OSError):
    """The state cannot be read or written."""


class Damaged(StoreError):
    def __init__(self, directory: Path, cause: object) -> None:
        super().__init__(
            f"{directory / FILE_NAME} is damaged ({cause}) and is left as it is; "
            "restore it from a backup, or move it away to start afresh"
        )


@contextmanager
def plain_errors(directory: Path) -> Iterator[None]:
    """Turn SQLite's errors into ones that name the file and the cause."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise Damaged(directory, error) from error
        full = code == sqlite3.SQLITE_FULL or (code == sqlite3.SQLITE_IOERR and _is_full(directory))
        cause = "the disk is full" if full else error
        raise StoreError(f"cannot use {directory / FILE_NAME}: {cause}") from error


def _is_full(directory: Path) -> bool:
    return directory.exists() and shutil.disk_usage(directory).free < 1 << 16


@contextmanager
def reading(directory: Path) -> Iterator[Connection]:
    """A read-only connection that sees one moment."""
    if not (directory / FILE_NAME).exists():
        raise StoreError(f"there is no state in {directory}; give the service's directory as --state")
    with plain_errors(directory), closing(_connect(directory, "ro")) as db:
        db.execute("BEGIN")
        _check_format(db, directory)
        yield db


def open_for_writing(directory: Path, check: bool = True) -> Connection:
    """Open the file, making it if need be. A damaged or newer one is refused before anything is written."""
    make_private(directory)
    _create_private(directory / FILE_NAME)
    with reading(directory) as db:
        if check and (directory / FILE_NAME).stat().st_size <= CHECKED_BYTES:
            (finding,) = db.execute("PRAGMA quick_check(1)").fetchone()
            if finding != "ok":
                raise Damaged(directory, finding.splitlines()[-1])
    with plain_errors(directory):
        db = _connect(directory, "rw")
        try:
            for pragma in ("journal_mode=WAL", "synchronous=FULL", "secure_delete=ON", "temp_store=MEMORY"):
                db.execute(f"PRAGMA {pragma}")
            db.execute(f"PRAGMA journal_size_limit={32 << 20}")
            _create_tables(db)
        except sqlite3.Error:
            db.close()
            raise
    return db


@contextmanager
def writing(directory: Path, check: bool = True) -> Iterator[Connection]:
    db = open_for_writing(directory, check)
    try:
        with plain_errors(directory):
            yield db
    except Damaged:
        abandon(db, directory)
        raise
    finally:
        db.close()


def abandon(db: Connection, directory: Path) -> None:
    """Close without the checkpoint that SQLite's last writer makes, which would write to a damaged file."""
    with closing(_connect(directory, "ro")) as witness:
        with suppress(sqlite3.Error):
            witness.execute("PRAGMA user_version")
        db.close()


@contextmanager
def transaction(db: Connection) -> Iterator[None]:
    with db:
        db.execute("BEGIN IMMEDIATE")
        yield


def execute_rows(db: Connection, statement: str, rows: Sequence[Sequence[object]]) -> None:
    """Run a statement whose `{rows}` is a VALUES list.

    `executemany` takes the GIL back after every row, which beside a busy event loop is very slow.
    """
    start = 0
    for size in (256, 32, 8, 1):  # few sizes, so that the statements stay compiled
        while len(rows) - start >= size:
            places = "(" + ",".join("?" * len(rows[0])) + ")"
            values = list(chain.from_iterable(rows[start : start + size]))
            db.execute(statement.format(rows=",".join([places] * size)), values)
            start += size


def fact(db: Connection, name: str, default: Any = None) -> Any:
    row = db.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
    return json.loads(row[0]) if row else default


def set_facts(db: Connection, facts: dict[str, Any]) -> None:
    rows = [(name, json.dumps(value)) for name, value in facts.items()]
    execute_rows(db, "REPLACE INTO facts VALUES {rows}", rows)


def storable(text: str) -> str:
    """SQLite takes only well-formed text, and stops reading it at a NUL."""
    return text.encode(errors="replace").decode().replace("\0", "?")


def _connect(directory: Path, mode: str) -> Connection:
    uri = f"{(directory / FILE_NAME).absolute().as_uri()}?mode={mode}"
    return sqlite3.connect(uri, timeout=10, isolation_level=None, check_same_thread=False, uri=True)


def _create_private(path: Path) -> None:
    """SQLite gives its other files this one's owner and mode. What root makes is the directory's owner's."""
    with suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)
        if os.geteuid() == 0:
            owner = path.parent.stat()
            os.chown(path, owner.st_uid, owner.st_gid)


def _version(db: Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _check_format(db: Connection, directory: Path) -> None:
    if (version := _version(db)) > FORMAT_VERSION:
        raise ValueError(
            f"{directory / FILE_NAME} has format version {version}, and this spitguard reads up to version "
            f"{FORMAT_VERSION}; install a newer spitguard"
        )
    is_ours = version > 0 and db.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID
    if not is_ours and db.execute("SELECT 1 FROM sqlite_master").fetchone():
        raise Damaged(directory, "it is a database, but not spitguard's")


def _create_tables(db: Connection) -> None:
    if _version(db):
        return
    with transaction(db):
        if _version(db):  # another process was quicker
            return
        statement = ""
        for line in Path(__file__).with_name("schema.sql").read_text().splitlines(keepends=True):
            statement += line
            if sqlite3.complete_statement(statement):
                db.execute(statement)
                statement = ""
        set_facts(db, {"node": os.urandom(8).hex()})
        db.execute(f"PRAGMA application_id={APPLICATION_ID}")
        db.execute(f"PRAGMA user_version={FORMAT_VERSION}")
