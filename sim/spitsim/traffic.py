"""A scenario's calls, in time order. Each population and each campaign is a SimPy process.

The processes keep time in calls, so that a scenario keeps its shape at any rate; `ArrivalClock` turns that
into seconds. Nothing here depends on what a gatekeeper does, so every policy meets the very same calls.
"""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Generator, Iterator
from itertools import accumulate, count
from random import Random
from zlib import crc32

import simpy

from spitsim.calls import Sender, SimulatedCall
from spitsim.directory import line_number
from spitsim.draws import factor, popular
from spitsim.groups import CampaignGroup, Group, Population
from spitsim.scenario import Scenario
from spitsim.senders import Senders

Process = Generator[simpy.Event, object, None]

START = 1_796_115_600.0
"""2026-12-01 09:00 UTC."""
_HOURLY = (9, 10, 10, 9, 9, 10, 9, 8, 7, 5, 4, 3, 2, 1, 0.5, 0.3, 0.2, 0.2, 0.2, 0.3, 0.5, 1, 3, 6)
"""How busy each hour is, from 09:00."""
_HELD_SECONDS = 3600.0
_CUT_SHORT = (0.05, 0.55)
"""How much of a recording is heard by a callee who hangs up on it."""


def traffic(
    scenario: Scenario, seed: int, world: int | None = None, start: float = START
) -> Iterator[SimulatedCall]:
    """`scenario.calls` calls. Sites with different seeds and one `world` meet the same campaigns."""
    return iter(_Traffic(scenario, seed, seed if world is None else world, start))


class ArrivalClock:
    """The time by which a site has had so many calls, on average."""

    def __init__(self, scenario: Scenario, start: float) -> None:
        weights = _HOURLY if scenario.daily_rhythm else (1.0,) * 24
        self._start, self._per_day = start, scenario.calls_per_day
        self._by_hour = [0.0, *(part / sum(weights) for part in accumulate(weights[:-1])), 1.0]

    def __call__(self, calls: float) -> float:
        days, part = divmod(calls / self._per_day, 1.0)
        hour = bisect_right(self._by_hour, part) - 1
        low, high = self._by_hour[hour : hour + 2]
        return self._start + 3600 * (24 * days + hour + (part - low) / (high - low))


class _Traffic:
    def __init__(self, scenario: Scenario, seed: int, world: int, start: float) -> None:
        self._scenario, self._seed, self._world = scenario, seed, world
        self._senders = Senders(scenario, seed, world)
        self._clock = ArrivalClock(scenario, start)
        self._env = simpy.Environment()
        self._placed = 0
        self._ready: deque[SimulatedCall] = deque()
        total = sum(group.share for _, _, group in scenario.groups())
        for label, _, group in scenario.groups():
            if isinstance(group, Population):
                self._env.process(self._population(label, group, group.share / total))
                continue
            rate = group.share / total / group.at_once / group.reach
            for slot in range(group.at_once):
                self._env.process(self._one_campaign_after_another(label, group, slot, rate))

    def __iter__(self) -> Iterator[SimulatedCall]:
        for _ in range(self._scenario.calls):
            while not self._ready:
                self._env.step()
            yield self._ready.popleft()

    def _population(self, label: str, group: Population, rate: float) -> Process:
        rng = Random(f"{self._seed}/{label}")
        while True:
            yield self._env.timeout(rng.expovariate(rate))
            if rng.random() >= group.activity(self._placed):
                continue
            if group.callers:
                sender = self._senders.regular(label, popular(rng, group.callers))
                line = crc32(f"{self._seed}/{sender.id}".encode()) + 7919 * rng.randrange(group.lines_each)
            else:
                sender, line = self._senders.stranger(label, rng), rng.getrandbits(32)
            self._place(rng, group, sender, line, 0)

    def _one_campaign_after_another(
        self, label: str, group: CampaignGroup, slot: int, rate: float
    ) -> Process:
        world = Random(f"{self._world}/{label}/{slot}")
        for turn in count():
            life = group.lasts * world.expovariate(1) if group.lasts else math.inf
            own_rate = rate * factor(world, 0.6) if group.lasts else rate
            paced = world.random() < group.paced
            rng = Random(f"{self._seed}/{label}/{slot}/{turn}")
            end = self._env.now + life
            if rng.random() < group.reach:
                sender = self._senders.campaign(label, f"{slot}.{turn}", group)
                yield from self._campaign(rng, group, sender, own_rate, paced, end)
            yield self._env.timeout(end - self._env.now)

    def _campaign(
        self, rng: Random, group: CampaignGroup, sender: Sender, rate: float, paced: bool, end: float
    ) -> Process:
        nth = 0
        gap = (rng.random() if paced else rng.expovariate(1)) / rate
        while self._env.now + gap < end:
            yield self._env.timeout(gap)
            if rng.random() < group.activity(self._placed):
                nth += 1
                call = self._place(rng, group, sender, rng.getrandbits(32), nth)
                if rng.random() < group.holds_open:
                    call.answered, call.talk_seconds, call.caller_hangs_up = True, _HELD_SECONDS, True
            gap = (rng.uniform(0.8, 1.2) if paced else rng.expovariate(1)) / rate

    def _place(self, rng: Random, group: Group, sender: Sender, line: int, nth: int) -> SimulatedCall:
        scenario = self._scenario
        answered = rng.random() < sender.answered
        caller_hangs_up = rng.random() < group.caller_hangs_up
        call = SimulatedCall(
            index=self._placed,
            at=self._clock(self._env.now),
            sender=sender,
            nth=nth,
            callee=line_number(line % scenario.lines),
            look=sender.look,
            noise=rng.randbytes(34).hex(),
            signature_lost=rng.random() < scenario.signatures_lost,
            aptitude=rng.random(),
            ring_seconds=rng.uniform(2, 15) if answered else rng.uniform(15, 35),
            answered=answered,
            talk_seconds=round(sender.mean_talk * _talk_factor(rng, group, caller_hangs_up), 2),
            caller_hangs_up=caller_hangs_up,
            end_seen=rng.random() >= scenario.ends_unseen,
        )
        self._placed += 1
        self._ready.append(call)
        return call


def _talk_factor(rng: Random, group: Group, caller_hangs_up: bool) -> float:
    """One call's talk time over its sender's mean."""
    if group.talk_shape == "exponential":
        return rng.expovariate(1)
    if group.talk_shape == "lognormal":
        return factor(rng, group.talk_spread)
    mean_heard = group.caller_hangs_up + (1 - group.caller_hangs_up) * sum(_CUT_SHORT) / 2
    return (rng.uniform(0.9, 1.1) if caller_hangs_up else rng.uniform(*_CUT_SHORT)) / mean_heard
