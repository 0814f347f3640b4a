"""From a draft to a folder."""

import asyncio

import pytest
import soundfile

from spitguard import Outcome
from spitguard.media.g711 import Law
from spitguard.service.inbox import filing
from spitguard.store import messages
from tests.messages.rig import SECOND, SILENCE, Phone, Speech, decide, filed, kept, leave, serving, until
from tests.rig.state import sql


async def test_a_message_is_listed_when_finished_and_taught_once_after_triage(state):
    async with serving(state, speech := Speech("Hi, it is Ann. Call me back.")) as core:
        speech.working.clear()
        draft = core.inbox.begin(decision := decide(core))
        await core.store.flush()
        assert sql(state, "SELECT result FROM calls") == [("stopped",)]
        for _ in range(2):
            draft.append(SECOND)
            draft.finish()
        (waiting,) = await until(lambda: kept(state))
        assert (waiting.folder, waiting.transcript, waiting.seconds) == ("inbox", None, 1)
        assert not (
            core.reports or core.inbox.changed.is_set() or await core.store.query(messages.unnotified)
        )
        speech.working.set()
        await until(lambda: core.reports and core.inbox.changed.is_set())
        (message,) = await core.store.query(messages.unnotified)
        assert (message.call_id, message.transcript) == (decision.call_id, speech.text)
        await core.store.change(messages.mark_notified, [message.id])
        assert await core.store.query(messages.unnotified) == []
    assert core.reports == [Outcome(passed=False, transcript=speech.text)]
    assert core.health.counts["tests_failed"] == 1
    samples, rate = soundfile.read(wav := message.wav(state), dtype="int16")
    assert rate == 8000 and (samples == Law.PCMU.decode(SECOND)).all()
    assert list(wav.parent.iterdir()) == [wav]
    assert [path.stat().st_mode & 0o77 for path in (wav, wav.parent)] == [0, 0]


async def test_silence_is_taught_and_not_kept(state):
    async with serving(state, Speech()) as core:
        leave(core, SILENCE)
        assert await until(lambda: core.reports) == [Outcome(passed=False, transcript="")]
    assert kept(state) == [] == list((state / "messages").iterdir())


async def test_a_caller_who_passed_is_never_spam_and_teaches_nothing(state):
    async with serving(state, Speech(), max_seconds=2) as core:
        message = await filed(core, "spam", SECOND * 5, failed=False)
    assert (message.folder, message.seconds) == ("inbox", 2)
    assert not core.reports and not core.health.counts["tests_failed"]


@pytest.mark.parametrize(("text", "folder"), [("ring", "inbox"), ("spam", "spam")])
async def test_what_could_not_be_judged_is_transcribed_later_and_not_played(state, text, folder):
    async with serving(state, speech := Speech()) as core:
        speech.ready = False
        message = await filed(core, text, play=(phone := Phone()))
        assert (message.folder, message.transcript) == ("inbox", None)
        speech.ready = True
        await until(lambda: kept(state)[0].transcript)
    assert kept(state)[0].folder == folder and not phone.heard
    assert core.reports == [Outcome(passed=False)]


async def test_a_full_queue_files_at_once(state, monkeypatch):
    monkeypatch.setattr(filing, "MOST_WAITING", 2)
    async with serving(state, speech := Speech()) as core:
        speech.working.clear()
        leave(core), leave(core)
        await until(lambda: len(kept(state)) == 2)
        assert (await filed(core)).filed and [one.filed for one in kept(state)] == [True, False, False]
        speech.working.set()
        await until(lambda: all(one.transcript for one in kept(state)))


async def test_each_line_is_rung_within_its_limit_also_after_a_restart(state):
    phone = Phone()
    async with serving(state, Speech("ring"), plays_per_hour=1) as core:
        for n in range(100):
            leave(core, decision=decide(core, f"+120255501{n:02}"), play=phone)
        await until(lambda: sum(bool(one.heard_at) for one in kept(state, folder="ring")) == 100)
    async with serving(state, Speech("ring"), plays_per_hour=1) as core:
        over = await filed(core, play=phone)
    assert phone.heard == [SECOND] * 100
    assert over.folder == "inbox" and "plays_per_hour" in over.not_played


async def test_what_became_of_a_play_is_recorded(state):
    async with serving(state, Speech("ring")) as core:
        assert (await filed(core)).folder == "inbox"
        await filed(core, play=Phone("nobody answered"))
        await until(lambda: kept(state)[0].not_played)
        await filed(core, play=lambda ulaw: asyncio.sleep(60))
    async with serving(state):
        assert [(one.folder, one.not_played) for one in kept(state)] == [
            ("ring", "the service stopped during the call"),
            ("ring", "nobody answered"),
            ("inbox", "there is no way to call its line"),
        ]


async def test_a_message_deleted_while_it_waits_stays_deleted(state):
    async with serving(state, speech := Speech()) as core:
        speech.working.clear()
        leave(core)
        (message,) = await until(lambda: kept(state))
        await core.store.change(messages.delete, state, [message.id])
        speech.working.set()
        await until(lambda: core.reports)
    assert kept(state) == [] == list((state / "messages").iterdir())
