"""Fills format 2's columns from what format 1 holds."""

import json
from contextlib import suppress
from sqlite3 import Connection


def upgrade(db: Connection) -> None:
    _end_snapshot(db)
    _find_marks(db)


def _find_marks(db: Connection) -> None:
    """Only the journal says when a verdict was given, and which calls the callee refused with 607."""
    lessons = db.execute(
        "SELECT body FROM journal WHERE kind = 'lesson' AND origin IS NULL ORDER BY sequence"
    )
    for (body,) in lessons.fetchall():
        with suppress(ValueError, LookupError, TypeError):
            lesson = json.loads(body)
            if not lesson["outcome"]:
                db.execute("UPDATE calls SET marked_at = ? WHERE id = ?", (lesson["at"], lesson["id"]))
            elif lesson["outcome"]["unwanted"]:
                refuse = "SET unwanted = 1, verdict = coalesce(verdict, 'spam'), marked_at = ?"
                db.execute(f"UPDATE calls {refuse} WHERE id = ?", (lesson["at"], lesson["id"]))


def _end_snapshot(db: Connection) -> None:
    """The snapshot is taken to end before the first call whose outcome it lacks."""
    (last,) = db.execute("SELECT coalesce(max(n), 0) FROM calls").fetchone()
    lessons = db.execute(
        "SELECT body FROM journal WHERE kind = 'lesson' AND origin IS NULL"
        " AND sequence > (SELECT sequence FROM snapshot) ORDER BY sequence"
    )
    for (body,) in lessons.fetchall():
        with suppress(ValueError, LookupError, TypeError):
            if (lesson := json.loads(body))["outcome"]:
                (last,) = db.execute("SELECT n - 1 FROM calls WHERE id = ?", (lesson["id"],)).fetchone()
                break
    db.execute("UPDATE snapshot SET last_call = ?", (last,))
