"""Filling a state directory, and looking into it."""

import shutil
import sqlite3
from contextlib import closing

from spitguard import Outcome
from spitguard.service.core import CallRecord

ROBOT, LINE = "+14155550111", "+12025550100"


def sql(state, statement, *values):
    with closing(sqlite3.connect(state / "spitguard.db")) as db, db:
        return db.execute(statement, values).fetchall()


def decide(core, caller=ROBOT, name=None):
    return core.screen(CallRecord(caller, LINE, name), why_no_test=lambda: None).decision


def robot_calls(core, count, caller=ROBOT, name=None):
    for _ in range(count):
        decision = decide(core, caller, name)
        core.report(decision.id, Outcome(None, True, 3.0) if decision.action == "allow" else Outcome(False))
    return decision


async def crashed(core, copy):
    """The directory as a kill would leave it. It is copied between two of the writer's turns."""
    await core.store.flush()
    return shutil.copytree(core.store.directory, copy)


def holding(state, *texts):
    """The files in which any of the texts can be found."""
    return [
        file.name for file in state.iterdir() if any(text.encode() in file.read_bytes() for text in texts)
    ]
