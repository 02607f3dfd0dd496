"""The peaks that `scipy.signal.find_peaks` gives. Its module takes a second to load."""

import numpy as np

from neo_core.poses import Array


def find_peaks(values: Array, prominence: float, height: float = -np.inf) -> list[int]:
    """Those that stand so far above the dips on both sides. A flat one is at its middle."""
    starts = np.flatnonzero(np.diff(values, prepend=np.nan) != 0)
    levels = values[starts]
    tops = np.flatnonzero((levels[1:-1] > levels[:-2]) & (levels[1:-1] > levels[2:])) + 1
    if not len(tops):
        return []
    heights, dips = levels[tops], np.minimum.reduceat(levels, np.append(0, tops))
    left, right = _bases(heights, dips[:-1]), _bases(heights[::-1], dips[:0:-1])[::-1]
    tops = tops[(heights - np.maximum(left, right) >= prominence) & (heights >= height)]
    return ((starts[tops] + starts[tops + 1] - 1) // 2).tolist()


def _bases(heights: Array, dips_before: Array) -> list[float]:
    """For each peak, the lowest value since the last higher one."""
    bases: list[float] = []
    standing: list[tuple[float, float]] = []
    for height, base in zip(heights.tolist(), dips_before.tolist(), strict=True):
        while standing and standing[-1][0] <= height:
            base = min(base, standing.pop()[1])
        standing.append((height, base))
        bases.append(base)
    return bases
