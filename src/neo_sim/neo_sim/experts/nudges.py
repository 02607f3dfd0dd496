"""Pushes an expert's hand off its course, so that its demonstrations also show the way back."""

import numpy as np
import pinocchio as pin

from neo_core.poses import Array, from_parts
from neo_sim.physics.scene import RATE_HZ

# A nudge is at its full size from this speed. At rest, as in contact, a share of it remains.
_FULL_AT_M_S, _RESTING_SHARE = 0.1, 0.03
# For each metre of nudge: the shift along three axes, the turn about them, and the width's change.
_SIZES = np.array([1, 1, 1, 6, 6, 6, 0.8])
# How much of the drift, and of the smoothed nudge, is left after a step.
_DRIFT_KEPT, _NUDGE_KEPT = 0.85, 0.5


class Nudges:
    """A smooth random error of one hand, which grows with its speed as a policy's does."""

    def __init__(self, size_m: float, rng: np.random.Generator) -> None:
        self._size_m, self._rng = size_m, rng
        self._drift, self._error = rng.standard_normal(len(_SIZES)), np.zeros(len(_SIZES))

    def __call__(self, travel_m: float, opening_m: float) -> tuple[Array, float]:
        """After a step of that length: the error in the tool frame, and that of the width."""
        speeds_m_s = np.repeat([travel_m, abs(opening_m)], [6, 1]) * RATE_HZ
        share = np.clip(speeds_m_s / _FULL_AT_M_S, _RESTING_SHARE, 1)
        fresh = self._rng.standard_normal(len(_SIZES))
        self._drift = _DRIFT_KEPT * self._drift + np.sqrt(1 - _DRIFT_KEPT**2) * fresh
        aim = self._size_m * _SIZES * share * self._drift
        error = self._error = aim + _NUDGE_KEPT * (self._error - aim)
        return from_parts(error[:3], pin.exp3(error[3:6])), float(error[6])
