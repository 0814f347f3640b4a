"""Marks in a service's state: shown on the call, taken back, and the same after any restart."""

import pytest

from spitguard import Gatekeeper, Outcome
from spitguard.store import edits, recovery
from spitguard.store.database import reading, writing
from spitguard.store.log_reading import explain_call
from spitguard.store.marks import label_call
from tests.rig.service import service, spitguard
from tests.rig.spy import Receipts
from tests.rig.state import LINE, ROBOT, crashed, decide, sql

CALLERS = [f"+1312555010{n}" for n in range(5)]


async def label(core, decision, spam):
    await core.store.flush()
    call = await core.store.query(label_call, decision.id, spam)
    await core.store.flush()
    return call


async def verdict(core, decision):
    await core.store.flush()
    return (await core.store.query(explain_call, decision.id)).call.verdict


def settled(gate):
    decisions = [gate.screen_record(caller, LINE) for caller in CALLERS]
    return [it.action if it.rule == "marked" else None for it in decisions]


@pytest.mark.parametrize("lost", [[], ["snapshot"], ["snapshot", "journal"]])
async def test_marks_come_back_after_a_kill_and_are_taught_once(serving, tmp_path, lost):
    async with serving() as core:
        kept, changed, undone, refused, forgiven = (decide(core, caller) for caller in CALLERS)
        for decision in (kept, changed, undone):
            await label(core, decision, True)
        for decision in (refused, forgiven):
            core.report(decision.id, Outcome(unwanted=True))
    async with serving() as core:
        for decision, spam in ((changed, False), (undone, None), (forgiven, None)):
            await label(core, decision, spam)
        copy = await crashed(core, tmp_path / "crashed")
    for table in lost:
        sql(copy, f"DELETE FROM {table}")
    with reading(copy) as db:
        recovery.restore(db, same := Gatekeeper())
        recovery.restore(db, other := Gatekeeper(policy=Receipts()))
    assert settled(same) == settled(other) == ["enter_code", "allow", None, "enter_code", None]
    assert (sorted(other.policy.labels), other.faults) == ([False, True, True], 0)
    other.feedback(kept.id, kept.context, None)
    assert sorted(other.policy.labels) == [False, True]


async def test_a_refusal_is_a_mark_even_across_a_restart_and_stays_undone(serving):
    async with serving() as core:
        decision = decide(core)
    async with serving() as core:
        core.report(decision.id, Outcome(unwanted=True))
        await core.store.flush()
        assert (await verdict(core, decision), decide(core).rule) == ("spam", "marked")
        await label(core, decision, None)
        core.report(decision.id, Outcome(unwanted=True))
        assert (await verdict(core, decision), decide(core).rule) == (None, None)


async def test_marking_a_call_again_overrules_a_later_mark(serving):
    async with serving() as core:
        first, second = decide(core), decide(core)
        for decision, spam in ((first, False), (second, True), (first, False)):
            await label(core, decision, spam)
        assert decide(core).action == "allow"
        assert "marked as spam, and that mark still stands" in (await label(core, first, None)).notice


async def test_a_mark_from_a_clock_that_was_ahead_does_not_outrank_a_later_one(serving, state):
    async with serving() as core:
        first, second = decide(core), decide(core)
        await label(core, second, True)
        sql(state, "UPDATE calls SET marked_at = marked_at + 1e8")
        await label(core, first, False)
    async with serving() as core:
        assert decide(core).action == "allow"


async def test_the_notice_goes_by_the_lists_as_they_stand(serving, state):
    async with serving({"screening.block": ["+1312*"], "screening.allow": [CALLERS[1]]}) as core:
        assert "+1312* is on the block list" in (await label(core, decide(core, CALLERS[0]), False)).notice
        assert "still ring" in (await label(core, decide(core, CALLERS[1]), True)).notice
        decision = decide(core)
        for action, blocked in (("block", True), (None, False)):
            with writing(state) as db:
                edits.edit_lists(db, [ROBOT], action)
            assert bool((await label(core, decision, False)).notice) == blocked


def test_the_command_and_the_api_take_a_mark_back_and_promise_nothing_of_a_withheld_caller(tmp_path):
    with service(tmp_path) as running:
        known, withheld = (running.api("/screen", {"caller": it})["id"] for it in (ROBOT, "anonymous"))
        assert running.api("/feedback", {"id": known, "verdict": "spam"})["notice"] is None
        assert "marked as spam on" in running.api("/screen", {"caller": ROBOT})["reason"]
        assert "has no mark" in spitguard("feedback", known, "none", "--state", running.state).stdout
        assert "marked" not in running.api("/screen", {"caller": ROBOT})["reason"]
        assert running.api("/feedback", {"id": known, "verdict": "none"})["verdict"] is None
        notice = running.api("/feedback", {"id": withheld, "verdict": "wanted"})["notice"]
        assert "cannot be recognised" in notice
        assert notice in spitguard("feedback", withheld, "wanted", "--state", running.state).stdout
