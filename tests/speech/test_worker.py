"""`core.speech`, with its real worker and model."""

import asyncio
import os
import signal
from contextlib import asynccontextmanager

from spitguard.service.app import started
from spitguard.service.config import load_config
from tests.rig.machine import free_port
from tests.rig.speech import people, robocalls, spoken, with_speech


def options(folder):
    return {
        "sip.listen": f"127.0.0.1:{free_port()}",
        "sip.next_hop": f"127.0.0.1:{free_port()}",
        "http.listen": "127.0.0.1:0",
        "store.directory": folder,
    }


async def until(condition):
    async with asyncio.timeout(200):
        while not condition():
            await asyncio.sleep(0.05)


@asynccontextmanager
async def listening(folder, settings=None):
    async with started(load_config(None, options(folder) | with_speech() | (settings or {}))) as (core, _):
        await until(lambda: core.speech.ready or core.speech.problem)
        assert core.health.problems == []
        yield core.speech


async def test_messages_and_digits_are_heard_though_the_worker_is_killed(tmp_path):
    async with listening(tmp_path) as speech:
        jobs = asyncio.gather(*map(speech.transcribe, [*robocalls(), people()[0][0]]))
        await asyncio.sleep(0.1)
        os.kill(speech.worker.pid, signal.SIGKILL)
        first, second, person = await jobs
        assert "Amazon account" in first.text and first.language == "en"
        assert "debit card" in person.text
        assert first.recording == second.recording != person.recording
        assert await speech.digits(spoken("4071"), 4, "en") == "4071"
