"""What was learned comes back: after a crash, with another policy, and when it cannot be read."""

import json
import zlib

import orjson
import pytest

from spitguard import Gatekeeper, Outcome
from spitguard.store import recovery, snapshot
from spitguard.store.database import reading, writing
from spitguard.store.marks import label_call
from tests.rig.invites import invite
from tests.rig.state import ROBOT, crashed, decide, robot_calls, sql

FRIEND = "+13125550100"


def restored(state):
    with reading(state) as db:
        recovery.restore(db, gate := Gatekeeper())
    return gate


def counts(gate):
    return sorted((str(ball.centre), ball.calls, ball.failed) for ball in gate.policy.balls())


def replace_snapshot(state, body):
    sql(state, "UPDATE snapshot SET body = ?, checksum = ?", body, zlib.crc32(body))


async def test_a_crash_loses_no_calling_history_and_counts_no_call_twice(serving, tmp_path):
    async with serving() as core:
        robot_calls(core, 10)
    async with serving() as core:
        await core.store.flush(last=True)
        robot_calls(core, 10)
        decide(core, FRIEND)  # never reported
        gate = restored(await crashed(core, tmp_path / "crashed"))
        assert gate.dump()["history"] == core.gate.dump()["history"]
        assert counts(gate) == counts(core.gate)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda state: sql(state, "UPDATE snapshot SET checksum = 1"),
        lambda state: sql(state, "DELETE FROM snapshot"),
        lambda state: replace_snapshot(state, b"[1, 2"),
        lambda state: replace_snapshot(state, b'{"format": 2}'),
    ],
)
async def test_an_unreadable_model_is_learned_again(serving, state, spoil):
    async with serving() as core:
        robot_calls(core, 30)
    spoil(state)
    async with serving() as again:
        assert (again.health.problems, again.hands_off) == ([], None)
        assert counts(again.gate) == counts(core.gate)
        assert again.gate.campaigns()[0].signature["number"] == ROBOT
        assert decide(again).action != "allow"


async def test_a_changed_model_is_learned_again_and_the_rest_is_not(serving, state):
    async with serving() as core:
        robot_calls(core, 30)
    replace_snapshot(state, orjson.dumps(core.gate.dump() | {"policies": {"balls": {"of": "another kind"}}}))
    gate = restored(state)
    assert counts(gate) == counts(core.gate) and gate.campaigns() == core.gate.campaigns()
    assert gate.dump()["history"] == core.gate.dump()["history"]


async def test_marks_and_607_are_learned_again_once_however_old(serving, state, monkeypatch):
    async with serving() as core:
        marked, waiting, refused = (decide(core, f"+1415555012{n}") for n in range(3))
        core.report(refused.id, Outcome(unwanted=True))
        robot_calls(core, 10)
        await core.store.flush()
        with writing(state) as db:
            label_call(db, marked.id, spam=True)
    with writing(state) as db:
        label_call(db, waiting.id, spam=True)
    sql(state, "DELETE FROM snapshot")
    monkeypatch.setattr(recovery, "RELEARNED_CALLS", 5)
    taught, learn = [], Gatekeeper.learn
    monkeypatch.setattr(Gatekeeper, "learn", lambda gate, it: taught.append(it) or learn(gate, it))
    async with serving():
        assert sorted(it.id for it in taught if it.spam) == [marked.id, waiting.id]
        assert [it.id for it in taught if it.outcome and it.outcome.unwanted] == [refused.id]
        assert len(taught) == 3 + 5


async def test_trying_another_policy_erases_nothing(serving):
    async with serving() as core:
        robot_calls(core, 30)
    async with serving({"screening.policy": "cmabfas"}) as trial:
        assert sum(ball.calls for ball in trial.gate.policy.balls()) >= 30
        robot_calls(trial, 3, FRIEND)
    async with serving() as again:
        assert counts(again.gate) == counts(core.gate)


def test_format_1_is_counted_whole_and_its_journal_is_read_by_name(old, state):
    gate = restored(state)
    assert max(ball.calls for ball in gate.policy.balls()) == gate.dump()["history"]["calls"] == 40
    with writing(state) as db:
        names = json.loads(db.execute("SELECT names FROM layouts WHERE id = 0").fetchone()[0])
        backwards = names | {"context": ["dropped", *names["context"][::-1]]}
        db.execute("INSERT INTO layouts VALUES (1, ?)", (json.dumps(backwards),))
        for sequence, body in db.execute(
            "SELECT sequence, body FROM journal WHERE kind = 'lesson'"
        ).fetchall():
            lesson = json.loads(body)
            body = orjson.dumps(lesson | {"context": ["x", *lesson["context"][::-1]]})
            db.execute("UPDATE journal SET layout = 1, body = ? WHERE sequence = ?", (body, sequence))
    assert counts(restored(state)) == counts(gate)


def test_an_unreadable_journal_entry_costs_no_other(old, state):
    sql(state, "UPDATE journal SET body = 'oops' WHERE sequence = (SELECT max(sequence) - 3 FROM journal)")
    assert restored(state).screen(invite(ROBOT), "127.0.0.9").action == "press_digit"


def test_a_snapshot_made_in_pieces_is_the_same_json():
    gate = Gatekeeper()
    for n in range(600):
        gate.report(gate.screen_record(f"+1415555{n:04}", 'a "line"', now=n).id, Outcome(False), now=n)
    assert snapshot.encode(gate) == orjson.dumps(gate.dump())
