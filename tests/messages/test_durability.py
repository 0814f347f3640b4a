"""Kills and full disks."""

import asyncio
import resource
import signal
import sys
from contextlib import contextmanager

from spitguard.store import message_files, messages
from tests.messages.rig import SECOND, Phone, Speech, filed, kept, leave, serving, until
from tests.rig.machine import ROOT
from tests.rig.state import sql

KILLED = """
import asyncio, os, pathlib, signal, sys
from tests.messages.rig import *

async def main(state):
    async with serving(state, speech := Speech()) as core:
        speech.working.clear()
        leave(core, play=Phone())
        draft = core.inbox.begin(decide(core), play=Phone())
        draft.append(SECOND)
        draft.append(SECOND)
        await until(lambda: kept(state) and (state / "messages" / f"{draft.id}.draft").stat().st_size > 16000)
        os.kill(os.getpid(), signal.SIGKILL)

asyncio.run(main(pathlib.Path(sys.argv[1])))
"""


async def test_a_kill_loses_neither_a_draft_nor_a_message_that_waits(state):
    child = await asyncio.create_subprocess_exec(sys.executable, "-c", KILLED, state, cwd=ROOT)
    assert await child.wait() == -signal.SIGKILL
    (state / "messages" / "cut.draft").write_bytes(b'{"decis')
    async with serving(state, speech := Speech("ring")) as core:
        speech.ready = False
        await until(lambda: len(kept(state)) == 2)
        assert not core.inbox.changed.is_set()
        speech.ready = True
        await until(lambda: len(core.reports) == 2)
        told = await core.store.query(messages.unnotified)
    assert [(one.seconds, one.transcript, one.folder) for one in told] == [
        (n, "ring", "inbox") for n in (1, 2)
    ]
    assert message_files.read_wav(state, told[1].id) == 2 * SECOND and not message_files.drafts(state)
    async with serving(state, Speech()) as core:
        await until(core.inbox.changed.is_set)
    assert not core.reports and core.store.opened_at == 2  # a lesson for each


@contextmanager
def no_file_above(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


async def test_on_a_full_disk_a_message_is_played_and_then_saved_when_there_is_room(state):
    async with serving(state, Speech("ring")) as core:
        with no_file_above(4000):
            leave(core, play=(phone := Phone()))
            await until(lambda: core.reports)
            assert phone.heard == [SECOND] and "wait in memory" in " ".join(core.health.problems)
        await until(lambda: not core.health.problems)
        (message,) = await core.store.query(messages.unnotified)
    assert message.heard_at and message_files.read_wav(state, message.id) == SECOND


async def test_a_message_whose_audio_cannot_be_written_is_notified_all_the_same(state):
    async with serving(state, Speech()) as core:
        (state / "messages").touch()
        message = await filed(core)
        assert core.inbox.changed.is_set() and message.transcript and not message.wav(state)
        (state / "messages").unlink()
        await until(lambda: kept(state)[0].audio_bytes)
    assert sql(state, "SELECT origin FROM messages") == [(None,)]
