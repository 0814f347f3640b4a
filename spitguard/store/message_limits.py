"""Which messages leave: those past their retention, and the least valuable when there are too many."""

import time
from contextlib import closing
from pathlib import Path
from sqlite3 import Connection

from spitguard.store import message_files, messages

_DAY = 86_400.0
_AT_ONCE = 500

# Spam; what was heard; what could not be judged, and so may be a flood of spam; the rest. In each the oldest
# go first, except that an unjudged message pushes out none of which nobody has been told.
_LEAST_VALUABLE = """SELECT id, audio_bytes, rank > 1 AND notified_at IS NULL FROM (
        SELECT id, audio_bytes, at, notified_at, CASE WHEN folder = 'spam' THEN 0 WHEN heard_at NOTNULL THEN 1
            WHEN origin IS NOT NULL AND verdict IS NULL THEN 2 ELSE 3 END AS rank
        FROM messages WHERE triaged IS NOT NULL)
    ORDER BY rank, rank > 1 AND notified_at IS NULL, iif(rank = 2 AND notified_at IS NULL, -at, at)"""


def make_room(db: Connection, directory: Path, most: int, most_bytes: float) -> int:
    """Gives how many went that were not spam, and that nobody had heard or been told of.

    One that waits to be filed does not count yet, as it may turn out to be spam.
    """
    count, size = db.execute(
        "SELECT count(*), total(audio_bytes) FROM messages WHERE triaged IS NOT NULL"
    ).fetchone()
    if count <= most and size <= most_bytes:
        return 0
    going: dict[str, bool] = {}
    with closing(db.execute(_LEAST_VALUABLE)) as rows:
        for name, audio_bytes, untold in rows:
            if count <= most and size <= most_bytes:
                break
            if count > most or audio_bytes:
                going[name], count, size = untold, count - 1, size - audio_bytes
    messages.delete(db, directory, going)
    return sum(going.values())


def expire(db: Connection, directory: Path, now: float, seconds: float) -> bool:
    """Delete some of those past their retention, by the time that is believed. True if there may be more."""
    future = max(now, time.time()) + _DAY  # one dated later was written during a jump
    db.execute("UPDATE messages SET kept_from = ? WHERE kept_from > ?", (now, future))
    old = db.execute(
        "SELECT id FROM messages WHERE kept_from < ? LIMIT ?", (now - seconds, _AT_ONCE)
    ).fetchall()
    messages.delete(db, directory, [name for (name,) in old])
    return len(old) == _AT_ONCE


def expire_strays(db: Connection, directory: Path, before: float) -> None:
    """Audio with no row, as after the database was replaced, is kept for as long as a message would be."""
    known = {name for (name,) in db.execute("SELECT id FROM messages")}
    for path in (directory / message_files.FOLDER_NAME).glob("*.wav*"):
        if path.stem not in known and path.stat().st_mtime < before:
            path.unlink(missing_ok=True)
