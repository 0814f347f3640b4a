"""Random draws that several parts of the simulator need."""

from collections.abc import Mapping
from random import Random
from typing import TypeVar

Option = TypeVar("Option")


def weighted(rng: Random, weights: Mapping[Option, float]) -> Option:
    return rng.choices(list(weights), list(weights.values()))[0]


def happens(rng: Random, chance: float) -> bool:
    """Draws nothing for a chance of 0, so that a key left unset does not disturb a scenario's other draws."""
    return chance > 0 and rng.random() < chance


def popular(rng: Random, count: int) -> int:
    """A rank below `count` by Zipf's law, with the head flattened so that no one rank dominates."""
    head = 1 + count / 100
    return min(int(head * (1 + count / head) ** rng.random() - head), count - 1)


def factor(rng: Random, sigma: float) -> float:
    """A lognormal factor whose mean is 1."""
    return rng.lognormvariate(-sigma * sigma / 2, sigma)
