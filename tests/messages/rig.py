"""A service in this process, with a stand-in for speech."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

import numpy as np

from spitguard.media.g711 import RATE, Law
from spitguard.screening.triage.folder import Folder
from spitguard.service.app import started
from spitguard.service.config import load_config
from spitguard.service.core import CallRecord
from spitguard.store.database import reading
from spitguard.store.messages import MessageFilter, find_messages

LINE = "+12025550100"
SECOND = Law.PCMU.encode((8000 * np.sin(np.arange(RATE) * 0.3)).astype(np.int16))
SILENCE = b"\xff" * RATE


class Speech:
    def __init__(self, text="inbox"):
        self.ready, self.text, self.working = True, text, asyncio.Event()
        self.working.set()

    async def transcribe(self, ulaw):
        text = self.text
        await self.working.wait()
        return None if text is None else SimpleNamespace(text=text, language="en", recording=None)


class Phone:
    def __init__(self, why_not=None):
        self.heard, self.why_not = [], why_not

    async def __call__(self, ulaw):
        self.heard.append(ulaw)
        return self.why_not


@asynccontextmanager
async def serving(state, speech=None, **settings):
    """Triage takes a transcript that names a folder at its word. `core.reports` has what was reported."""
    options = {f"messages.{name}": value for name, value in settings.items()}
    async with started(
        load_config(None, {"http.listen": "127.0.0.1:0", "store.directory": state} | options)
    ) as it:
        core, triage, report = it.core, it.core.gate.triage, it.core.gate.report
        core.speech, core.reports, core.url = speech, [], it.parts["http"].url

        def by_name(name, text, *more, **options):
            return Folder(text) if text in list(Folder) else triage(name, text, *more, **options)

        def noted(name, outcome):
            core.reports.append(outcome)
            return report(name, outcome)

        core.gate.triage, core.gate.report = by_name, noted
        yield core


def decide(core, line=LINE, caller="+13125550188", name=None):
    return core.screen(CallRecord(caller, line, name), why_no_test=lambda: None).decision


def leave(core, audio=SECOND, decision=None, **options):
    decision = decision or decide(core)
    draft = core.inbox.begin(decision, **options)
    draft.append(audio)
    draft.finish()
    return decision


def kept(state, **wanted):
    with reading(state) as db:
        return find_messages(db, MessageFilter(**wanted))


async def until(condition):
    async with asyncio.timeout(20):
        while not (result := condition()):
            await asyncio.sleep(0.01)
    return result


async def filed(core, text=None, *more, **options):
    """Leave a message, and give it once it is filed, or None if it was not kept."""
    if text:
        core.speech.text = text
    reports, decision = len(core.reports), leave(core, *more, **options)

    def found():
        return next((one for one in kept(core.store.directory) if one.decision_id == decision.id), None)

    await until(
        lambda: (
            len(core.reports) > reports
            or ((one := found()) and one.filed and not options.get("failed", True))
        )
    )
    return found()
