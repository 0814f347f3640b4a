"""Writing the call log."""

from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from sqlite3 import Connection
from typing import Any

import orjson

from spitguard.bandit.actions import TESTS
from spitguard.bandit.policy import Action, Outcome
from spitguard.screening.decision import Decision
from spitguard.store.database import execute_rows

CallRows = tuple[tuple[Any, ...], tuple[Any, ...]]


class Result(StrEnum):
    """What became of a call."""

    RANG = "rang"
    TESTING = "testing"
    """It was to be tested, and the outcome has not come."""
    PASSED = "passed"
    STOPPED = "stopped"
    BLOCKED = "blocked"


_FIRST_RESULT = {Action.ALLOW: "rang", Action.REJECT: "blocked"} | dict.fromkeys(TESTS, "testing")


def call_rows(decision: Decision, note: str | None) -> CallRows:
    """`note` says why the call rang although something else was decided."""
    d, explanation = decision, decision.explain()
    words = f"{d.caller or ''}\n{d.callee or ''}\n{d.name or ''}".casefold()
    result = "rang" if note else _FIRST_RESULT[d.action]
    why = orjson.dumps(
        [explanation.rewards, explanation.evidence, explanation.note], list, orjson.OPT_NON_STR_KEYS
    )
    details = d.call_id, d.caller, d.callee, d.name, d.source, d.rule, d.suspicion, orjson.dumps(d.context)
    return (result, d.action.value, d.campaign, words, d.at, d.id, note), (*details, why)


def outcome_row(decision_id: str, outcome: Outcome) -> tuple[Any, ...]:
    return decision_id, outcome.passed, outcome.answered, outcome.talk_seconds, outcome.ended_by


def add_calls(db: Connection, calls: Sequence[CallRows]) -> None:
    (first,) = db.execute("SELECT coalesce(max(n), 0) + 1 FROM calls").fetchone()
    execute_rows(
        db,
        "INSERT OR IGNORE INTO calls (n, result, action, campaign, words, at, id, note) VALUES {rows}",
        [(n, *call) for n, (call, _) in enumerate(calls, first)],
    )
    execute_rows(
        db, "REPLACE INTO details VALUES {rows}", [(n, *it) for n, (_, it) in enumerate(calls, first)]
    )
    tallies = Counter((int(call[4] // 60), call[0]) for call, _ in calls)
    execute_rows(
        db,
        "INSERT INTO tallies VALUES {rows} ON CONFLICT DO UPDATE SET calls = calls + excluded.calls",
        [(*key, count) for key, count in tallies.items()],
    )


def add_notes(db: Connection, notes: Sequence[tuple[str, str]]) -> None:
    """Each is a decision's id, and why that call rang untested or was not put through."""
    db.executemany(
        """UPDATE calls SET note = coalesce(note || '; ', '') || ?2,
            result = CASE result WHEN 'testing' THEN 'rang' ELSE result END WHERE id = ?1""",
        notes,
    )


def add_outcomes(db: Connection, outcomes: Sequence[tuple[Any, ...]]) -> None:
    """The first report of each call stands."""
    statement = """
        UPDATE calls SET passed = column2, answered = column3, talk_seconds = column4, ended_by = column5,
            result = CASE WHEN result = 'blocked' THEN result
                WHEN column2 IS NULL THEN 'rang' WHEN column2 THEN 'passed' ELSE 'stopped' END
        FROM (VALUES {rows}) WHERE id = column1 AND answered IS NULL"""
    execute_rows(db, statement, list({row[0]: row for row in reversed(outcomes)}.values()))


def expire(db: Connection, before: float, limit: int) -> None:
    """Delete those of the `limit` oldest calls that are past their retention."""
    old = "SELECT n FROM calls WHERE n < (SELECT min(n) FROM calls) + ? AND at < ?"
    for table in ("details", "calls"):
        db.execute(f"DELETE FROM {table} WHERE n IN ({old})", (limit, before))
    db.execute("DELETE FROM tallies WHERE minute < ?", (before // 60,))
