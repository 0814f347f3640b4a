"""The real service and console, fed with simulated calls in place of a phone line."""

import asyncio
import heapq
import tempfile
from functools import partial
from pathlib import Path

from spitguard.bandit.policy import Outcome
from spitguard.service.app import run
from spitguard.service.config import load_config
from spitguard.service.core import ScreeningService
from spitsim.scenario import load_scenario
from spitsim.traffic import traffic

_CALLS = 10**7


def run_demo(http: str | None, rate: float) -> None:
    with tempfile.TemporaryDirectory(prefix="spitguard-demo-") as state:
        config = load_config(None, {"http.listen": http, "store.directory": Path(state)})
        run(config, partial(feed, rate=rate), simulated=True)


async def feed(core: ScreeningService, rate: float, calls: int = _CALLS) -> None:
    """Calls come `rate` times a second, and end after as many other calls as in the scenario."""
    ending: list[tuple[float, str, Outcome]] = []
    for call in traffic(load_scenario("office", {"calls": calls, "daily_rhythm": False}), seed=1):
        while ending and ending[0][0] <= call.at:
            core.report(*heapq.heappop(ending)[1:])
        decision = core.screen(call.invite, call.source, lambda: None).decision
        assert decision
        heapq.heappush(
            ending, (call.at + call.duration(decision.action), decision.id, call.outcome(decision.action))
        )
        await asyncio.sleep(1 / rate)
