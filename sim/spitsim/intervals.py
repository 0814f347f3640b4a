"""Means over seeds, with 95% confidence intervals that stay within what the metric can be."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from scipy.stats import t as student

FEWEST_SEEDS = 3
"""Two say next to nothing of the spread: their interval would be 13 standard errors each way."""


class Estimate(NamedTuple):
    mean: float
    margin: float | None = None
    """Student's t times the standard error. None from a single seed."""
    low: float | None = None
    """None from fewer than `FEWEST_SEEDS`, and when they all gave the same."""
    high: float | None = None


def estimate(values: Sequence[float], is_share: bool) -> Estimate | None:
    """A share gets Wilson's interval, for as many trials as would vary as much as the seeds do."""
    if len(values) < 2:
        return Estimate(values[0]) if values else None
    mean = fmean(values)
    margin = float(student.ppf(0.975, len(values) - 1)) * stdev(values) / math.sqrt(len(values))
    if len(values) < FEWEST_SEEDS or not margin:
        return Estimate(mean, margin)
    if not is_share:
        return Estimate(mean, margin, max(mean - margin, min(0.0, *values)), mean + margin)
    pull = margin**2 / (mean * (1 - mean))
    centre, reach = mean + pull / 2, math.hypot(margin, pull / 2)
    return Estimate(mean, margin, (centre - reach) / (1 + pull), (centre + reach) / (1 + pull))
