"""Flow of a gel with a grid of dots. The dots all look alike, so they match as a set."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from neo_core.images.decoding import Gray
from neo_force.field import Floats, Mask, pixel_grid
from neo_force.seams import TORN
from neo_force.tracking.dots import DotFinder, Dots, Points, find_grid, nearest_neighbours
from neo_force.tracking.view import CLIPPED, PX_PER_CELL, Motion, View

LOST = "too many markers are lost: overloaded, covered, torn, or another gel"
SHEARED = "the markers are sheared too far to tell apart; use less sideways force"

_MAX_LOST_SHARE = 0.2
# In pitches: how far a dot may lie from where its neighbours say, and how far with no doubt.
_TOLERANCE, _SURE = 0.4, 0.25
# This is how far two neighbours may move against each other, in pitches.
_MAX_APART, _MAX_APART_WITH_FAULTS = 0.85, 0.7
_FEW_FAULTS = 2
# A press magnifies a dot, and its shading eats into one, by up to this factor of area.
_MAX_GROWTH = 3.0
# A tear is a step of at least so many cells, and so many times any other between rows of dots.
_TEAR_CELLS, _TEAR_RATIO = 0.5, 12


def dot_finder(reference: Gray) -> DotFinder | None:
    """Return what finds the unloaded gel's dots, if it shows any in rows or rings."""
    view = View(None, reference)
    grid = find_grid(view.plain_reference, view.rim)
    return grid[0] if grid else None


@dataclass(frozen=True)
class Match:
    """The places to which the reference's dots went."""

    # (dots, 2) in cells. Filled in from around where not `found`.
    moves: Points
    found: Mask
    problem: str = ""


class _Pairing(NamedTuple):
    moves: Points
    found: Mask
    # Markers that should be in sight and are not, and dots that came from nowhere.
    missing: int
    strays: int

    @property
    def faults(self) -> int:
        return self.missing + self.strays


def _lengths(vectors: Points) -> Points:
    return np.hypot(vectors[..., 0], vectors[..., 1])


def _in_cells(dots: Dots) -> Points:
    return (dots.centres + 0.5) / PX_PER_CELL - 0.5


def _spline(a: Points, b: Points) -> Points:
    """Return the covariance of a smooth surface (Matérn 3/2), in pitches."""
    distance = cdist(a, b) / 3
    return (1 + distance) * np.exp(-distance)


class MarkerTracker:
    @classmethod
    def find(cls, view: View) -> "MarkerTracker | None":
        """Return a tracker, if the reference shows a grid of dots."""
        grid = find_grid(view.plain_reference, view.rim)
        return cls(view, *grid) if grid else None

    def __init__(self, view: View, finder: DotFinder, dots: Dots) -> None:
        self._view, self._finder, self._rim, self._areas = view, finder, view.rim, dots.areas
        # (dots, 2): x and y of each dot of the reference, in cells.
        self.rest = rest = _in_cells(dots)
        gaps, self._neighbours = nearest_neighbours(rest, 9)
        self.pitch = float(np.median(gaps[:, 1:3]))
        # A fisheye or an oblique camera gives each part of the grid its own pitch.
        self._pitches = np.median(gaps[self._neighbours[:, :5], 1:3], axis=(1, 2))
        by_height = np.argsort(rest[:, 1])
        self._rows = np.split(
            by_height, np.flatnonzero(np.diff(rest[by_height, 1]) > self.pitch / 3) + 1
        )
        covariance = _spline(rest / self.pitch, rest / self.pitch) + 1e-5 * np.eye(len(rest))
        self._precision = np.linalg.inv(covariance)
        # How far each cell lies outside the outline of the grid.
        hull = cv2.convexHull(np.rint(rest).astype(np.int32))
        beyond = cv2.fillConvexPoly(np.ones(view.shape, np.uint8), hull, 0)
        self._beyond = cv2.distanceTransform(beyond, cv2.DIST_L2, 3)
        # Where the reference shows no dot. Beyond the grid lie the housing and dots cut in half.
        self._empty = beyond == 0
        blobs = self._candidates(view.plain_reference)
        for x, y in np.rint(blobs[cdist(blobs, rest).min(1) > 0]).astype(int):
            cv2.circle(self._empty.view(np.uint8), (x, y), round(_TOLERANCE * self.pitch), 0, -1)

    @cached_property
    def _lattice(self) -> tuple[Floats, NDArray[np.intp], Mask, Mask]:
        """The dots' weights in each cell, its nearest dot, and whether it is near, and on gel."""
        shape = self._view.shape
        cells = pixel_grid(*shape).reshape(-1, 2).astype(float)
        weights = _spline(cells / self.pitch, self.rest / self.pitch) @ self._precision
        distances = cdist(cells, self.rest)
        nearest = distances.argmin(1).reshape(shape)
        pitches = self._pitches[nearest]
        usable = self._view.inside & (self._beyond < 1.5 * pitches)
        if not self._finder.bright:
            # The housing is black, but so may the dots themselves be.
            usable &= self._view.usable | (self._beyond < 0.5 * pitches)
        near = usable & (distances.min(1).reshape(shape) < 0.8 * pitches)
        return weights.astype(np.float32), nearest, near, usable

    def __call__(self, frame: Gray) -> Motion:
        match = self.match(frame)
        if match.problem:
            return Motion.invalid(self._view.shape, match.problem)
        weights, nearest, near, usable = self._lattice
        mean = match.moves.mean(0)
        flow = weights @ (match.moves - mean).astype(np.float32) + mean.astype(np.float32)
        tracked = near & match.found[nearest]
        trust = tracked.astype(np.float32)
        return Motion(flow.reshape(*tracked.shape, 2), trust, tracked, usable, self.pitch)

    def match(self, frame: Gray) -> Match:
        image = self._view.rectified(frame)
        nothing = np.zeros_like(self.rest), np.zeros(len(self.rest), bool)
        if self._view.is_clipped(image, self.pitch**2):
            return Match(*nothing, CLIPPED)
        dots = self._candidates(image)
        if not len(self.rest) / 2 < len(dots) < len(self.rest) * 3:
            return Match(*nothing, LOST)
        moves, found, *_ = pairing = self._matched(dots)
        if pairing.faults > _MAX_LOST_SHARE * len(found) or found.mean() < 0.5:
            return Match(*nothing, LOST)
        if self._is_torn(moves):
            return Match(*nothing, TORN)
        return Match(moves, found, SHEARED if self._is_ambiguous(pairing) else "")

    def _candidates(self, image: Gray) -> Points:
        """The blobs that are on the gel and of about the size of the dots there."""
        dots = self._finder(image, self._rim)
        centres = _in_cells(dots)
        distances = cdist(centres, self.rest, "sqeuclidean")
        nearest = distances.argmin(1)
        growth = dots.areas / self._areas[nearest]
        near = distances.min(1) < (1.5 * self._pitches[nearest]) ** 2
        sized = (growth > 1 / _MAX_GROWTH) & (growth < _MAX_GROWTH)
        return cast(Points, centres[near & sized & (dots.roundness > 0.4)])

    def _is_ambiguous(self, pairing: _Pairing) -> bool:
        """A patch that is matched a whole step off leaves odd dots, or a jump at its border."""
        if _lengths(pairing.moves).max() < _SURE * self.pitch:
            return False
        odd = pairing.strays > 0 and pairing.faults > _FEW_FAULTS
        limit = _MAX_APART_WITH_FAULTS if pairing.faults else _MAX_APART
        return odd or bool(self._steps_apart(pairing.moves).max() > limit)

    def _steps_apart(self, moves: Points) -> Points:
        """Return how far each marker moved against its neighbours, at most, in pitches."""
        apart = _lengths(moves[self._neighbours[:, 1:5]] - moves[:, None]).max(1)
        return cast(Points, apart / np.maximum(self._pitches, self.pitch))

    def _is_torn(self, moves: Points) -> bool:
        """Return whether all dots below some line slid as one.

        A dragging edge would also squeeze.

        A tear between two rows of dots on an even ground leaves no seam in the image.
        """
        if len(self._rows) < 4 or np.ptp(moves[:, 0]) < _TEAR_CELLS:
            return False
        # Medians, so that a small contact does not count.
        across, down = np.transpose(
            [np.sort(moves[row], axis=0)[len(row) // 2] for row in self._rows]
        )
        steps = np.concatenate([[0], abs(np.diff(across)), [0]])
        top = int(steps.argmax())
        if steps[top] < _TEAR_CELLS:
            return False
        # The row that the tear cuts may lie between the two sides.
        beside = top + 1 if steps[top + 1] > steps[top - 1] else top - 1
        strain = max(np.delete(steps, [top, beside]).max(), abs(np.diff(down)).max())
        return bool(steps[top] > _TEAR_RATIO * strain)

    def _matched(self, dots: Points) -> _Pairing:
        """Return the best of three ways to pair the dots.

        The later ones are slower, and seldom needed.
        """
        still = np.zeros_like(self.rest)
        moves, found = self._nearest(still, dots)
        small = found & (_lengths(moves) < _SURE * self._pitches)
        best = self._judged(moves, found, dots)
        if best.faults <= _FEW_FAULTS and (small == found).all():
            return best
        # A patch that moved by a whole step looks still too, but it is not the largest such patch.
        if (seeds := self._largest_patch(small)).any():
            best = min(self._grown(moves, seeds, dots), best, key=self._cost)
        if best.missing and best.strays:
            # Least total squared travel keeps the grid's order when no part of it stays in place.
            ours, theirs = linear_sum_assignment(cdist(self.rest, dots, "sqeuclidean"))
            guess = still + np.median(dots[theirs] - self.rest[ours], axis=0)
            guess[ours] = dots[theirs] - self.rest[ours]
            guess = np.median(guess[self._neighbours], axis=1)
            best = min(best, self._grown(*self._nearest(guess, dots), dots), key=self._cost)
        return best

    def _cost(self, pairing: _Pairing) -> float:
        """Faults count most, but a grid that is matched a whole step off may have few."""
        steps = self._steps_apart(pairing.moves)
        travel = _lengths(pairing.moves).sum() / self.pitch
        return float(pairing.faults + 0.2 * travel + 2 * (steps**2).sum())

    def _nearest(self, guess: Points, dots: Points) -> tuple[Points, Mask]:
        """Each marker's move to the dot nearest its guess, and whether that dot is its own."""
        markers = np.arange(len(guess))
        distances = cdist(self.rest + guess, dots, "sqeuclidean")
        nearest = distances.argmin(1)
        found = distances.argmin(0)[nearest] == markers
        found &= distances[markers, nearest] < (_TOLERANCE * self._pitches) ** 2
        return dots[nearest] - self.rest, found

    def _largest_patch(self, chosen: Mask) -> Mask:
        """Return the largest connected group of the chosen markers that have chosen ones all
        around.
        """
        around = self._neighbours[:, :5]
        inner = chosen[around].all(1)
        groups, before = np.where(inner, np.arange(1, len(around) + 1), 0), 0
        while (total := groups.sum()) > before:
            groups, before = groups[around].max(1) * inner, total
            groups = np.where(inner, groups[groups - 1], 0)
        return cast(Mask, inner & (groups == np.bincount(groups, inner).argmax()))

    def _grown(self, moves: Points, found: Mask, dots: Points) -> _Pairing:
        """Ring by ring, give each marker the dot that lies where the matched ones point."""
        moves, found = moves.copy(), found.copy()
        while not found.all():
            guess = self._filled(moves, found)
            moves, fits = self._nearest(guess, dots)
            fresh = fits & ~found & found[self._neighbours].any(1)
            # The surest go first, since each improves the guess for the rest.
            sure = fresh & (_lengths(moves - guess) < _SURE * self._pitches)
            moves[found] = guess[found]
            found |= sure if sure.any() else fresh
            if not fresh.any():
                break
        return self._judged(moves, found, dots)

    def _filled(self, moves: Points, found: Mask) -> Points:
        """The smoothest values for the markers that were not found."""
        if found.any() and not found.all():
            mean, rows = moves[found].mean(0), self._precision[~found]
            pull = rows[:, found] @ (moves[found] - mean)
            moves[~found] = mean - np.linalg.solve(rows[:, ~found], pull)
        return moves

    def _judged(self, moves: Points, found: Mask, dots: Points) -> _Pairing:
        moves = self._filled(moves.copy(), found)
        places, missing, strays = self.rest + moves, 0, 0
        if not found.all():
            missing = int(self._in_sight(places[~found], self._areas[~found]).sum())
        if len(dots) > found.sum():
            distances = cdist(dots, places, "sqeuclidean")
            nearest = distances.argmin(1)
            spare = distances.min(1) > (_TOLERANCE * self._pitches[nearest]) ** 2
            origins = (dots - moves[nearest])[spare]
            unknown = self._in_sight(origins, self._areas[nearest[spare]])
            strays = int((unknown & self._empty[self._cells(origins)]).sum())
        return _Pairing(moves, found, missing, strays)

    def _in_sight(self, points: Points, areas_px: Points) -> Mask:
        margin = np.sqrt(areas_px)[:, None] / PX_PER_CELL
        limits = np.array(self._view.shape[::-1]) - 1
        clear = ((points > margin) & (points < limits - margin)).all(1)
        return cast(Mask, clear & self._view.inside[self._cells(points)])

    def _cells(self, points: Points) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        x, y = np.clip(np.rint(points), 0, np.array(self._view.shape[::-1]) - 1).astype(np.intp).T
        return y, x
