"""95% confidence intervals of success rates."""

from collections.abc import Sequence
from math import hypot, sqrt
from statistics import NormalDist, fmean
from typing import NamedTuple

Z = NormalDist().inv_cdf(0.975)


class Rate(NamedTuple):
    value: float
    low: float
    high: float


def wilson(successes: int, trials: int) -> Rate:
    """Unlike the usual normal interval, it keeps a width at 0 and at 100%."""
    rate, weight = successes / trials, Z**2 / trials
    middle = (rate + weight / 2) / (1 + weight)
    half = sqrt(weight * rate * (1 - rate) + weight**2 / 4) / (1 + weight)
    return Rate(rate, middle - half if successes else 0.0, middle + half if rate < 1 else 1.0)


def mean_of(rates: Sequence[Rate]) -> Rate:
    """Of independent rates. Each side's margins add in quadrature (Zou's MOVER)."""
    mean = fmean(rate.value for rate in rates)
    below = hypot(*(rate.value - rate.low for rate in rates)) / len(rates)
    above = hypot(*(rate.high - rate.value for rate in rates)) / len(rates)
    return Rate(mean, mean - below, mean + above)
