"""Vowpal Wabbit as a policy: a general-purpose contextual bandit, given the same fields and reward."""

from dataclasses import dataclass
from functools import lru_cache
from random import Random
from typing import NamedTuple

from spitguard.bandit.actions import ARMS
from spitguard.bandit.policy import Action, Choice, Context, Outcome, Policy
from spitguard.bandit.reward import Reward

_TYPICAL_REWARD, _REWARD_SCALE = 70.0, 100.0
_NOT_SYNTAX = str.maketrans(" :|", "_;!")
_ARM_LINES = [f"|a {arm}" for arm in ARMS]


class Tuning(NamedTuple):
    options: str
    talk_cap: float
    """Longer talk times count as this long, lest one long call outweigh many others."""

    def __str__(self) -> str:
        return f"{self.options}, talk capped at {self.talk_cap:g} s"


GRID = [
    *(
        Tuning(f"--regcbopt --mellowness {mellowness} -l {rate}", cap)
        for mellowness in (0.01, 0.001)
        for rate in (0.1, 0.2)
        for cap in (120, 200)
    ),
    *(Tuning(f"--squarecb --gamma_scale {gamma} -l 0.1", cap) for gamma in (100, 1000) for cap in (90, 200)),
    Tuning("--epsilon 0 -l 0.1", 120),
    Tuning("--cover 4 -l 0.1", 120),
]


@dataclass(slots=True)
class _Draw(Choice):
    chance: float = 1.0
    features: str = ""


class VowpalWabbit(Policy):
    def __init__(self, reward: Reward, seed: int, tuning: Tuning = GRID[0]) -> None:
        from vowpalwabbit import Workspace

        self._reward, self._cap, self._rng = reward, tuning.talk_cap, Random(seed)
        best, worst = max(self._cap, reward.stopped), -max(map(reward.cost, ARMS))
        bounds = f"--cb_min_cost {_cost(best)} --cb_max_cost {_cost(worst)}" * ("--regcb" in tuning.options)
        self._workspace = Workspace(f"--cb_explore_adf -q ca -b 20 --quiet {tuning.options} {bounds}")

    def decide(self, context: Context, now: float) -> Choice:
        features = "shared |c " + " ".join(map(_feature, range(len(context)), context))
        chances = self._workspace.predict([features, *_ARM_LINES])
        [arm] = self._rng.choices(range(len(ARMS)), chances)
        return _Draw(ARMS[arm], chance=chances[arm], features=features)

    def learn(
        self,
        context: Context,
        action: Action,
        outcome: Outcome,
        now: float,
        choice: Choice | None = None,
        weight: float = 1.0,
    ) -> None:
        reward = self._reward.of(action, outcome)
        if reward is None or not isinstance(choice, _Draw):
            return
        cost = _cost(reward - max((outcome.talk_seconds or 0.0) - self._cap, 0.0))
        lines = _ARM_LINES.copy()
        lines[ARMS.index(action)] = f"0:{cost:.4f}:{choice.chance:.6g} |a {action}"
        self._workspace.learn([choice.features, *lines])


def _cost(reward: float) -> float:
    return (_TYPICAL_REWARD - reward) / _REWARD_SCALE


@lru_cache(maxsize=65_536)
def _feature(place: int, value: str | None) -> str:
    return "" if value is None else f"{place}={value.translate(_NOT_SYNTAX)}"
