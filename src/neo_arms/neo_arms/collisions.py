"""What shows that an arm has met something: an external force, or its lag behind its command."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from neo_arms.kinematics import Kinematics
from neo_arms.limiter import Limiter
from neo_arms.senses import Senses
from neo_arms.status import Stop
from neo_core.poses import Array

DRIVER_LAG_S = 0.05
# An arm that is enabled while pressed against something may press this much harder.
_FORCE_SLACK_N = 5.0


class Collision(NamedTuple):
    stop: Stop
    # Where to go back to once stopped.
    retreat: Callable[[], Array]


class Collisions:
    def __init__(self, kinematics: Kinematics, senses: Senses, limiter: Limiter) -> None:
        self._names, self._limits = kinematics.names, kinematics.arm.limits
        self._senses, self._limiter = senses, limiter
        self._max_force_n = self._limits.force_n

    def allow_present_force(self) -> None:
        self._max_force_n = self._senses.force_n + _FORCE_SLACK_N

    def tighten(self) -> None:
        """The allowance shrinks with the force, down to the arm's own limit."""
        relaxed_n = min(self._max_force_n, self._senses.force_n + _FORCE_SLACK_N)
        self._max_force_n = max(self._limits.force_n, relaxed_n)

    def find(self, is_commanded: bool) -> Collision | None:
        senses, touched = self._senses, self._senses.q
        if senses.force_n > self._max_force_n:
            stop = Stop("force", f"an external force of {senses.force_n:.0f} N")
            return Collision(stop, lambda: touched)
        if is_commanded and (lag := self._lag()):
            # Left ahead of a blocked arm, the command would go on pushing, then lunge once freed.
            return Collision(lag, lambda: senses.q)
        return None

    def _lag(self) -> Stop | None:
        error = np.abs(self._limiter.q - self._senses.q)
        over = error - DRIVER_LAG_S * np.abs(self._limiter.velocity)
        joint = int(over.argmax())
        if over[joint] <= self._limits.following_error_rad:
            return None
        return Stop("lag", f"{self._names[joint]} is {error[joint]:.2f} rad from its command")
