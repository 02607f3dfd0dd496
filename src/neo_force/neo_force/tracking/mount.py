"""The camera's drift on its mount: a slight shift, zoom and turn of the whole image."""

from typing import cast

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]

# The most that a mount drifts. Each term is the motion that it causes at `_REACH_CELLS` from the
# centre: shift right, shift down, zoom and turn. They are 1 cell, 0.9% and 0.6 degrees.
MAX_DRIFT = np.array([1.0, 1.0, 0.36, 0.42])
_REACH_CELLS = 40.0


def drift_modes(places: Vector, shape: tuple[int, int]) -> Vector:
    """(..., 2, 4): how each of the four terms moves these (..., 2) places on the lattice."""
    x, y = np.moveaxis((places - np.subtract(shape[::-1], 1) / 2) / _REACH_CELLS, -1, 0)
    one, zero = np.ones_like(x), np.zeros_like(x)
    return np.stack([np.stack([one, zero, x, -y], -1), np.stack([zero, one, y, x], -1)], -2)


def fit_drift(modes: Vector, moves: Vector) -> Vector:
    """The drift that best explains (places, 2) moves."""
    flat = modes.reshape(-1, 4)
    return cast(Vector, np.linalg.solve(flat.T @ flat + 1e-6 * np.eye(4), flat.T @ moves.ravel()))
