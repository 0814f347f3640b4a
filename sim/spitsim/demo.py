"""The real service and console, fed with simulated calls in place of a phone line."""

import asyncio
import heapq
import tempfile
from functools import partial
from pathlib import Path

from spitguard import Decision, Outcome
from spitguard.service.app import run
from spitguard.service.config import load_config
from spitguard.service.core import ScreeningService
from spitguard.store.messages import KeptMessage
from spitsim.scenario import DEFAULT, load_scenario
from spitsim.traffic import traffic

_CALLS = 10**7


def run_demo(http: str | None, rate: float) -> None:
    with tempfile.TemporaryDirectory(prefix="spitguard-demo-") as state:
        config = load_config(None, {"http.listen": http, "store.directory": Path(state)})
        run(config, partial(feed, rate=rate), simulated=True)


async def feed(core: ScreeningService, rate: float, calls: int = _CALLS) -> None:
    """Calls come `rate` times a second, and end after as many other calls as in the scenario."""
    ending: list[tuple[float, int, Decision, Outcome]] = []
    async with asyncio.TaskGroup() as tasks:
        for call in traffic(load_scenario(DEFAULT, {"calls": calls, "daily_rhythm": False}), seed=1):
            while ending and ending[0][0] <= call.at:
                if (message := _end(core, *heapq.heappop(ending)[2:])) and core.inbox:
                    tasks.create_task(
                        core.inbox.keep_text(message)
                    )  # the next call does not wait for the disk
            for line, number, _ in call.outbound:
                core.gate.note_outbound(line, number)
            action, decision, *_ = core.screen(call.invite, call.source, lambda: None)
            assert decision
            heapq.heappush(
                ending, (call.at + call.duration(action), call.index, decision, call.outcome(action))
            )
            await asyncio.sleep(1 / rate)


def _end(core: ScreeningService, d: Decision, outcome: Outcome) -> KeptMessage | None:
    """Report a call, and give the message that its caller left."""
    message = None
    if text := outcome.transcript:
        folder = core.gate.triage(d.id, text)
        message = KeptMessage("", d.id, d.call_id, d.caller, d.callee, d.name, d.at, 0.0, text, folder)
    core.report(d.id, outcome)
    return message
