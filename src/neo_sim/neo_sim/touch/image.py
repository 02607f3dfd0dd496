"""What a finger's camera shows under a field, quickly enough to run live."""

from functools import cache
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from neo_force.field import Floats, pixel_grid
from neo_force.gel.simulator import TINT_BGR, GelSimulator, Optics, noise_store
from neo_sim.touch.pad import nominal

Rgb = NDArray[np.uint8]

# The linear gel holds to its rated depth. Past this many times that, the image saturates.
_MOST_DEPTHS = 1.5
_INVERSION_STEPS = 6


class GelCamera:
    """As `GelSimulator.render`, with the blur and the light worked out once. `unit` is its seed."""

    def __init__(self, unit: int, optics: Optics | None = None) -> None:
        self._gel = gel = GelSimulator(nominal(), unit)
        self._optics = optics or Optics()
        blur_px = self._optics.blur_px
        print_ = cv2.GaussianBlur(gel.pattern, (0, 0), blur_px) if blur_px else gel.pattern
        self._print = cv2.convertScaleAbs(print_, alpha=255)
        width, height = gel.profile.image_px
        margin_px = (np.array(print_.shape[::-1], np.float32) - (width, height)) / 2
        self._at_rest = (pixel_grid(height, width) + margin_px).astype(np.float32)
        self._light = np.multiply(*self._optics.light((width, height))) / 255
        self._noise = _noise(self._optics.noise_levels)
        self._unloaded = self._lit(self._at_rest)

    def image(self, field: Floats, rng: np.random.Generator) -> Rgb:
        """With noise drawn from `rng`."""
        return self.exposed(self.lit(field), rng)

    def lit(self, field: Floats) -> Floats:
        """The grey levels, before noise."""
        return self._lit(self._at_rest - self._motion_px(field)) if field.any() else self._unloaded

    def exposed(self, lit: Floats, rng: np.random.Generator) -> Rgb:
        noise = self._noise[rng.integers(self._noise.size - lit.size) :][: lit.size].reshape(
            lit.shape
        )
        gray = cv2.add(lit, noise, dtype=cv2.CV_8U)
        planes = [cv2.convertScaleAbs(gray, alpha=tint) for tint in TINT_BGR[::-1, 0].tolist()]
        return cast(Rgb, cv2.merge(planes))

    def _lit(self, places: Floats) -> Floats:
        seen = cv2.remap(self._print, places, None, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
        return cast(Floats, seen * self._light)

    def _motion_px(self, field: Floats) -> Floats:
        """For each pixel, how far what it shows has come."""
        gel = self._gel
        margins = [(0, 0), *((part.start, part.start) for part in gel.view)]
        contact = gel.load(np.pad(np.moveaxis(field, -1, 0), margins))
        most_m = _MOST_DEPTHS * gel.gel.max_depth_m
        contact = contact.scaled(most_m / max(abs(contact.displacement_m).max(), most_m))
        cells = cv2.multiply(
            gel.apparent_motion_m(contact), (*np.divide(1, gel.layer.cell_m), 0, 0)
        )
        # With two cells more all round, so that the image's edge is interpolated like the rest.
        (rows, cols), zoom = gel.view, gel.profile.image_px[0] // gel.shape[1]
        seen = np.s_[rows.start - 2 : rows.stop + 2, cols.start - 2 : cols.stop + 2]
        here, moved = pixel_grid(*gel.layer.shape)[seen], cells[seen]
        for _ in range(_INVERSION_STEPS):
            found = cv2.remap(cells, here - moved, None, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP)
            moved = cv2.addWeighted(moved, 0.2, found, 0.8, 0)
        fine = cv2.resize(moved * zoom, None, fx=2, fy=2, interpolation=cv2.INTER_LANCZOS4)
        fine = cv2.resize(fine, None, fx=zoom / 2, fy=zoom / 2)
        return cast(Floats, fine[2 * zoom : -2 * zoom, 2 * zoom : -2 * zoom])


@cache
def _noise(levels: float) -> Floats:
    return levels * noise_store()
