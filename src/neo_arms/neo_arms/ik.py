"""Inverse kinematics by damped least squares, within the limits and on the seed's branch."""

from dataclasses import dataclass
from math import hypot
from typing import Any, NamedTuple

import numpy as np
import pinocchio as pin
from numpy.typing import ArrayLike, NDArray
from scipy.linalg.lapack import dposv

from neo_arms.kinematics import Kinematics
from neo_core.poses import Array

REACHED_M = 0.001
REACHED_RAD = 0.01
# `track` does not move the arm toward a pose that is this near.
TRACKED_M = 2e-5
# A radian of the tool's turn weighs as much as this much travel.
_LEVER_M = 0.3
_WEIGHTS = np.array([1, 1, 1, _LEVER_M, _LEVER_M, _LEVER_M])
_METRIC = np.diag(_WEIGHTS**-2)
# Short steps keep a far target from throwing the joints onto another branch.
_STEP_M = 0.08
_STEP_RAD = 0.3


class IkSolution(NamedTuple):
    """Joint angles in radians, and how far they leave the tool from the wanted pose."""

    q: Array
    error_m: float
    error_rad: float

    @property
    def reached(self) -> bool:
        return self.error_m <= REACHED_M and self.error_rad <= REACHED_RAD


@dataclass(frozen=True)
class IkPath:
    """A solution for each pose. Rows that were not tried are NaN."""

    q: Array
    error_m: Array
    error_rad: Array

    @property
    def reached(self) -> NDArray[np.bool_]:
        return (self.error_m <= REACHED_M) & (self.error_rad <= REACHED_RAD)


class _Effort(NamedTuple):
    # Directions in which a radian moves the tool less than this are followed only slowly.
    damping_m: float
    tolerance_m: float
    # It stops once a step removes less than this share of the error.
    least_gain: float


_EXACT = _Effort(1e-3, 1e-6, 0.002)
_PATH = _Effort(2e-3, 2e-4, 0.01)
_LIVE = _Effort(0.04, TRACKED_M, 0.25)


def solve(kinematics: Kinematics, pose: Array, seed: ArrayLike) -> IkSolution:
    """Return the joints that reach a pose, or that come nearest to it.

    Args:
        pose: The tool in the world, (4, 4), in metres.
        seed: The joints to start from, in radians. The elbow stays bent the same way.
    """
    q = np.asarray(seed, float)
    return _descend(kinematics, pose, q, kinematics.branch_limits(q), _EXACT)


def track(
    kinematics: Kinematics, pose: Array, seed: ArrayLike, limits: tuple[Array, Array] | None = None
) -> IkSolution:
    """Solve for a live arm, which near a singularity falls behind and does not whip round.

    Args:
        pose: The tool in the world, (4, 4), in metres.
        seed: The last goal, in radians.
        limits: The lowest and the highest angles, if they are narrower than the arm's.
    """
    q = np.asarray(seed, float)
    lower, upper = kinematics.branch_limits(q)
    if limits:
        lower, upper = np.clip(lower, *limits), np.clip(upper, *limits)
    solution = _descend(kinematics, pose, q, (lower, upper), _LIVE)
    if len(q) <= 6 or not solution.reached:
        return solution
    homeward = _homeward(kinematics, solution.q, float(np.linalg.norm(solution.q - q)))
    return _descend(kinematics, pose, solution.q + homeward, (lower, upper), _LIVE)


def follow(kinematics: Kinematics, poses: Array, seed: ArrayLike, give_up: bool = True) -> IkPath:
    """Solve a sequence of poses, each from the joints of the one before.

    Args:
        poses: The tool in the world, (n, 4, 4), in metres.
        seed: The joints to start from, in radians.
        give_up: Whether to stop at the first pose that is missed.
    """
    q = np.asarray(seed, float)
    limits = kinematics.branch_limits(q)
    joints, errors = np.full((len(poses), len(q)), np.nan), np.full((len(poses), 2), np.nan)
    finite = np.asarray(np.isfinite(poses).all((1, 2)))
    for row, (pose, known) in enumerate(zip(poses, finite, strict=True)):
        if known:
            solution = _descend(kinematics, pose, q, limits, _PATH)
            q = joints[row] = solution.q
            errors[row] = solution[1:]
        if give_up and not (known and solution.reached):
            break
    return IkPath(joints, errors[:, 0], errors[:, 1])


def branches(kinematics: Kinematics, pose: Array, tries: int = 12) -> list[Array]:
    """Return distinct joints that reach a pose (4, 4), nearest home first. It is repeatable."""
    if not np.linalg.norm(pose[:3, 3] - kinematics.shoulder) <= kinematics.reach_m:
        return []
    home = kinematics.home
    lower = np.maximum(kinematics.lower, home - np.pi)
    upper = np.minimum(kinematics.upper, home + np.pi)
    seeds = np.random.default_rng(0).uniform(lower, upper, (max(tries - 1, 0), len(home)))
    found: list[Array] = []
    for seed in (home, *seeds):
        solution = solve(kinematics, pose, seed)
        if solution.reached and all(np.abs(solution.q - q).max() > 0.3 for q in found):
            found.append(solution.q)
    return sorted(found, key=lambda q: float(np.linalg.norm(q - home)))


def _homeward(kinematics: Kinematics, q: Array, travel_rad: float) -> Array:
    """Return a step toward home that leaves the tool in place, so a spare joint cannot wander.

    It is a share of the joints' travel, so a still target leaves the elbow still.
    """
    jacobian, pull = kinematics.jacobian(q), kinematics.home - q
    moving = dposv(jacobian.dot(jacobian.T) + 1e-6 * _METRIC, jacobian.dot(pull))[1].dot(jacobian)
    return (pull - moving) * min(0.3 * travel_rad, 0.01)


def _descend(
    kinematics: Kinematics, pose: Array, q: Array, limits: tuple[Array, Array], effort: _Effort
) -> IkSolution:
    target = pin.SE3(pose)
    q = np.minimum(np.maximum(q, limits[0]), limits[1])
    best, least = IkSolution(q, np.inf, np.inf), np.inf
    for _ in range(100):
        tool, jacobian = kinematics.local(q)
        error = _error(tool.actInv(target))
        x, y, z, *turn = error.tolist()
        solution = IkSolution(q, hypot(x, y, z), hypot(*turn))
        size = hypot(solution.error_m, _LEVER_M * solution.error_rad)
        gain, expected = least - size, min(least, _STEP_M) * effort.least_gain
        if gain > 0:
            best, least = solution, size
        if size <= effort.tolerance_m or not gain > expected:
            break
        if size > _STEP_M:
            error *= _STEP_M / size
        damping = effort.damping_m**2 + 0.25 * min(size, _STEP_M) ** 2
        q = _step(q, jacobian, error, damping, limits)
    return best


def _error(offset: Any) -> Array:
    return np.concatenate((offset.translation, pin.log3(offset.rotation)))


def _step(
    q: Array, jacobian: Array, error: Array, damping: float, limits: tuple[Array, Array]
) -> Array:
    """Take one damped step. Joints stop at their limits, and the rest make up for them."""
    for _ in range(3):
        step = dposv(jacobian.dot(jacobian.T) + damping * _METRIC, error)[1].dot(jacobian)
        if (largest := max(map(abs, step.tolist()))) > _STEP_RAD:
            step *= _STEP_RAD / largest
        wanted = q + step
        allowed = np.minimum(np.maximum(wanted, limits[0]), limits[1])
        if allowed.tolist() == wanted.tolist():
            break
        stopped = allowed != wanted
        moved = (allowed - q) * stopped
        q, error, jacobian = q + moved, error - jacobian.dot(moved), jacobian * ~stopped
    return allowed
