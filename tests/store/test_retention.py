"""Retention covers all that is personal, and does not trust a jump of the clock."""

import os
import time
from types import SimpleNamespace

import pytest

from spitguard.service import store_writer
from spitguard.store import retention
from spitguard.store.database import writing
from spitguard.store.edits import edit_lists
from tests.rig.state import LINE, ROBOT, holding, robot_calls, sql

HOUR, DAY = 3600, 86_400


@pytest.fixture
def clock(monkeypatch):
    """`ran` is time that passed while the service ran, and `jump` what else was added to the clock."""
    clock = SimpleNamespace(ran=0, jump=0)
    real = time.time
    monkeypatch.setattr(time, "time", lambda: real() + clock.ran + clock.jump)
    shifted = SimpleNamespace(time=time.time, monotonic=lambda: time.monotonic() + clock.ran)
    for module in (retention, store_writer):
        monkeypatch.setattr(module, "time", shifted)
    return clock


async def run_for(core, clock, seconds):
    await core.store.flush(last=True)
    clock.ran += seconds
    await core.store.flush(last=True)
    return sql(core.store.directory, "SELECT count(*) FROM calls")[0][0]


async def test_no_file_names_a_caller_after_retention(serving, state, clock):
    async with serving() as core:
        robot_calls(core, 200, name="Zoe Example")
        with writing(state) as db:
            for verdict in ("block", None):
                edit_lists(db, [ROBOT], verdict)
        assert await run_for(core, clock, 89 * DAY) == 200 and holding(state, ROBOT)
        robot_calls(core, 1, "+13125550177")
        assert await run_for(core, clock, 2 * DAY) == 1
        assert holding(state, ROBOT[2:], "Zoe Example", "zoe example") == []
        assert await run_for(core, clock, 90 * DAY) == 0
        assert holding(state, LINE[2:], "3125550177") == []


async def test_a_jump_deletes_nothing_and_its_calls_do_not_stall_retention(
    serving, state, clock, monkeypatch
):
    monkeypatch.setattr(retention, "_ROWS_AT_ONCE", 4)
    async with serving() as core:
        robot_calls(core, 3)
        clock.jump = 365 * DAY
        robot_calls(core, 5)
        assert await run_for(core, clock, 2 * HOUR) == 8
    async with serving() as core:
        assert await run_for(core, clock, 2 * HOUR) == 8
        assert core.gate.dump()["history"]["callers"]
        clock.jump = 0
        robot_calls(core, 1)
        assert await run_for(core, clock, 2 * DAY) == 9
        assert await run_for(core, clock, 90 * DAY) == 0


async def test_downtime_counts_once_the_clock_has_held_for_a_day_of_running(serving, clock):
    async with serving() as core:
        robot_calls(core, 3)
    clock.jump = 100 * DAY
    for left in (3, 3, 0):
        async with serving() as core:
            assert await run_for(core, clock, 9 * HOUR) == left


async def test_a_second_jump_is_doubted_afresh(serving, clock):
    async with serving() as core:
        robot_calls(core, 3)
        clock.jump = 5 * DAY
        await run_for(core, clock, 23 * HOUR)
        clock.jump = 365 * DAY
        assert await run_for(core, clock, 2 * HOUR) == 3


async def test_a_backup_loses_its_calls_with_the_log_and_then_goes(old, serving, state, clock):
    [(logged,)] = sql(state, "SELECT max(at) FROM calls")
    clock.jump = logged - time.time()
    async with serving() as core:
        [backup] = state.glob("*backup")
        os.utime(backup, (logged + 10 * DAY,) * 2)
        assert await run_for(core, clock, 80 * DAY) == 40 and backup.name in holding(state, ROBOT)
        assert await run_for(core, clock, 11 * DAY) == 0
        assert holding(state, ROBOT) == [] and backup.name in holding(state, "+1900*")
        await run_for(core, clock, 10 * DAY)
        assert not backup.exists()
