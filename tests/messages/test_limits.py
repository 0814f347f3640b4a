"""What leaves, and when."""

import os
import time

from spitguard.store import marks, messages
from spitguard.store.database import writing
from tests.messages.rig import Speech, filed, kept, serving, until
from tests.rig.state import sql


def ids(state):
    found = kept(state)
    assert sorted((state / "messages").iterdir()) == sorted(one.wav(state) for one in found)
    return [one.id for one in found]


async def test_spam_goes_first_and_pushes_out_nothing_wanted(state):
    async with serving(state, Speech(), max_messages=3) as core:
        wanted = await filed(core, "inbox")
        spam = [await filed(core, "spam") for _ in range(4)]
        assert ids(state) == [spam[3].id, spam[2].id, wanted.id]
        heard, third = await filed(core, "inbox"), await filed(core, "inbox")
        assert await filed(core, "spam") is None
        await core.store.change(messages.mark_heard, [heard.id])
        fourth = await filed(core, "inbox")
        assert ids(state) == [fourth.id, third.id, wanted.id] and not core.health.problems


async def test_a_flood_that_cannot_be_judged_pushes_out_nothing_unheard(state):
    async with serving(state, max_megabytes=0.04) as core:
        first, second, *flood = [await filed(core) for _ in range(4)]
        assert flood == [None, None] and ids(state) == [second.id, first.id]
        assert "max_megabytes" in core.health.problems[0]


async def test_messages_expire_with_recording_off(state):
    async with serving(state) as core:
        old, new = await filed(core), await filed(core)
    sql(state, "UPDATE messages SET kept_from = kept_from - 31 * 86400 WHERE id = ?", old.id)
    (stray := state / "messages" / "stray.wav").touch()
    os.utime(stray, (0, 0))
    async with serving(state, record=False) as core:
        assert core.inbox is None
        await until(lambda: not stray.exists())
    assert ids(state) == [new.id]


async def test_a_jump_of_the_clock_deletes_nothing(state, monkeypatch):
    async with serving(state) as core:
        message = await filed(core)
    monkeypatch.setattr(time, "time", lambda real=time.time: real() + 400 * 86_400)
    async with serving(state) as core:
        await until(core.inbox.changed.is_set)  # by the first round of upkeep
    assert ids(state) == [message.id]


async def test_a_mark_moves_a_message_and_outranks_a_late_transcript(state):
    async with serving(state, speech := Speech("spam")) as core:
        speech.ready = False
        message = await filed(core)
        await core.store.flush()
        with writing(state) as db:
            marks.label_call(db, message.decision_id, spam=True)
            assert kept(state)[0].folder == "spam" and not messages.unnotified(db)
            marks.label_call(db, message.decision_id, spam=False)
        speech.ready = True
        await until(lambda: kept(state)[0].transcript)
        assert [one.folder for one in await core.store.query(messages.unnotified)] == ["inbox"]
