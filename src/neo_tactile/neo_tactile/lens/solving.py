"""The lens and the board's poses that best explain where its corners were seen."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from neo_core.poses import Array
from neo_tactile.lens.board import CORNERS, View
from neo_tactile.lens.models import COEFFICIENTS, Model, project, rays

_STEP = 1e-6


@dataclass(frozen=True)
class Solution:
    model: Model
    lens: Array
    # For each view, the board's rotation vector and position.
    poses: Array
    # For each corner.
    errors_px: Array
    # Standard errors of fx, fy, cx and cy.
    doubts_px: Array


class Problem:
    """Corners with `used` false are only measured, not fitted."""

    def __init__(self, views: list[View]) -> None:
        self.views = views
        self.owners = np.repeat(np.arange(len(views)), [len(view.ids) for view in views])
        self.used: NDArray[np.bool_] = np.ones(len(self.owners), bool)
        self._points = CORNERS[np.concatenate([view.ids for view in views])]
        self._pixels = np.concatenate([view.pixels for view in views])

    def guess(self, model: Model, size: tuple[int, int]) -> tuple[Array, Array]:
        """The best of many focal lengths, with no distortion."""
        centre, zeros = (np.array(size) - 1) / 2, np.zeros(COEFFICIENTS[model])
        lenses = [np.r_[f, f, centre, zeros] for f in max(size) * np.geomspace(0.2, 3, 14)]
        tried = [(it, np.array([_pose(model, it, view) for view in self.views])) for it in lenses]
        return min(tried, key=lambda it: float(np.median(np.abs(self._misses(model, *it)))))

    def solve(self, model: Model, lens: Array, poses: Array, free: int) -> Solution:
        """Levenberg-Marquardt with Huber's loss, on the poses and `free` values of the lens."""
        misses, damping = self._misses(model, lens, poses), 1e-3
        for _ in range(60):
            weights = np.repeat(self.used / np.sqrt(np.maximum(_lengths(misses), 1)), 2)
            slopes = self._slopes(model, lens, poses, free) * weights[:, None]
            normal, cost = slopes.T @ slopes, self._cost(misses)
            pull = slopes.T @ (misses.ravel() * weights)
            while damping < 1e6:
                step = np.linalg.solve(normal + np.diag(damping * normal.diagonal() + 1e-9), -pull)
                new = lens + np.r_[step[:free], 0 * lens[free:]], poses + step[free:].reshape(-1, 6)
                if self._cost(fewer := self._misses(model, *new)) < cost:
                    (lens, poses), misses, damping = new, fewer, damping / 10
                    break
                damping *= 10
            if self._cost(misses) >= cost * (1 - 1e-5):
                break
        variances = np.linalg.inv(normal + 1e-9 * np.eye(len(normal))).diagonal()[:4]
        doubts = np.sqrt(np.abs(variances) * np.mean(misses[self.used] ** 2))
        return Solution(model, lens, poses, _lengths(misses), doubts)

    def _cost(self, misses: Array) -> float:
        lengths = _lengths(misses)[self.used]
        return float(np.where(lengths < 1, lengths**2, 2 * lengths - 1).sum())

    def _misses(self, model: Model, lens: Array, poses: Array) -> Array:
        turns = Rotation.from_rotvec(poses[:, :3]).as_matrix()[self.owners]
        points = np.einsum("nij,nj->ni", turns, self._points) + poses[self.owners, 3:]
        return project(model, lens, points) - self._pixels

    def _slopes(self, model: Model, lens: Array, poses: Array, free: int) -> Array:
        """A view's corners depend on its pose alone, so all poses are nudged at once."""
        base = self._misses(model, lens, poses).ravel()
        slopes, rows = np.zeros((len(base), free + poses.size)), np.arange(len(base))
        for column, nudge in enumerate(_STEP * np.eye(len(lens))[:free]):
            slopes[:, column] = self._misses(model, lens + nudge, poses).ravel() - base
        for axis, nudge in enumerate(_STEP * np.eye(6)):
            columns = free + 6 * np.repeat(self.owners, 2) + axis
            slopes[rows, columns] = self._misses(model, lens, poses + nudge).ravel() - base
        return slopes / _STEP


def _lengths(misses: Array) -> Array:
    return np.linalg.norm(misses, axis=1)


def _pose(model: Model, lens: Array, view: View) -> Array:
    """From the homography between the board and the rays, which may pass 90° from the axis."""
    middle, seen = CORNERS[view.ids].mean(axis=0), rays(model, lens, view.pixels)
    flat = CORNERS[view.ids] - middle + [0, 0, 1]
    equations = np.einsum("nij,nk->nijk", np.cross(seen[:, None], np.eye(3)), flat).reshape(-1, 9)
    homography = np.linalg.eigh(equations.T @ equations)[1][:, 0].reshape(3, 3)
    homography *= np.sign(np.sum(flat @ homography.T * seen))
    left, scales, right = np.linalg.svd(homography[:, :2], full_matrices=False)
    axes = left @ right
    turn = np.c_[axes, np.cross(*axes.T)]
    position = homography[:, 2] / scales.mean() - turn @ middle
    return np.r_[Rotation.from_matrix(turn).as_rotvec(), position]
