"""What was learned: a snapshot of the Gatekeeper, and a journal of what it has been told since."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from sqlite3 import Connection
from typing import Any, Literal, NamedTuple

import orjson

from spitguard.screening.decision import Lesson
from spitguard.screening.gatekeeper import Gatekeeper
from spitguard.store import layouts
from spitguard.store.database import Damaged, as_json, execute_rows

Kind = Literal["lesson", "outbound", "list"]


class Entry(NamedTuple):
    sequence: int
    at: float
    kind: Kind
    origin: str | None
    """The fleet node that it came from; None for this one."""
    body: bytes
    """JSON: a `Lesson`, `[caller, callee, at]` for a call dialled, or `[entry, verdict, at]` for a list."""


_COLUMNS = ", ".join(Entry._fields)


def apply(gate: Gatekeeper, kind: Kind, body: Any) -> None:
    if kind == "lesson":
        gate.learn(Lesson.from_json(body))
    elif kind == "outbound":
        gate.note_outbound(*body)
    else:
        gate.edit_list(*body[:2])


def restore(db: Connection, directory: Path, gate: Gatekeeper) -> int:
    """Bring a new Gatekeeper to where the last one stood. Returns the last sequence number used."""
    sequence, checksum, body = db.execute("SELECT sequence, checksum, body FROM snapshot").fetchone() or (
        0,
        0,
        b"",
    )
    if zlib.crc32(body) != checksum:
        raise Damaged(directory, "what was learned does not match its checksum")
    try:
        if body:
            gate.restore(orjson.loads(body))
        for entry in entries(db, "sequence > ? ORDER BY sequence", sequence):
            sequence = entry.sequence
            if entry.kind != "list":  # the table has the last word
                apply(gate, entry.kind, orjson.loads(entry.body))
    except (ValueError, KeyError, TypeError) as error:
        raise Damaged(directory, f"what was learned cannot be read: {error}") from error
    for text, verdict in db.execute("SELECT entry, verdict FROM lists WHERE verdict IS NOT NULL"):
        gate.edit_list(text, verdict)
    return int(sequence)


def append(db: Connection, entries: Sequence[Entry]) -> None:
    statement = f"INSERT INTO journal ({_COLUMNS}, layout) VALUES {{rows}}"
    execute_rows(db, statement, ((*entry, layouts.CURRENT) for entry in entries))


def entries(db: Connection, where: str, *values: object) -> Iterator[Entry]:
    for *row, layout in db.execute(f"SELECT {_COLUMNS}, layout FROM journal WHERE {where}", values):
        entry = Entry._make(row)
        yield entry._replace(body=in_current_layout(db, entry.kind, entry.body, layout))


def in_current_layout(db: Connection, kind: Kind, body: bytes, layout: int) -> bytes:
    if kind != "lesson" or layout == layouts.CURRENT:
        return body
    with suppress(ValueError, LookupError, TypeError):  # whoever takes it up finds it unreadable too
        lesson = orjson.loads(body)
        return as_json(lesson | {"context": layouts.stored(db)[layout].read_context(lesson["context"])})
    return body


def save_snapshot(db: Connection, sequence: int, body: bytes) -> None:
    db.execute("DELETE FROM snapshot")
    db.execute(
        "INSERT INTO snapshot (sequence, checksum, body) VALUES (?, ?, ?)", (sequence, zlib.crc32(body), body)
    )


def prune_journal(db: Connection, before: float, limit: int) -> None:
    """Drop up to `limit` of the oldest entries, if the snapshot holds them."""
    db.execute(
        "DELETE FROM journal WHERE sequence <= (SELECT min(sequence) FROM journal) + ?"
        " AND sequence <= (SELECT sequence FROM snapshot) AND at < ?",
        (limit, before),
    )


def own_lessons(db: Connection, after: int, upto: int, limit: int) -> list[Entry]:
    """The lessons that began at this node."""
    where = "sequence > ? AND sequence <= ? AND origin IS NULL AND kind = 'lesson' ORDER BY sequence LIMIT ?"
    return list(entries(db, where, after, upto, limit))
