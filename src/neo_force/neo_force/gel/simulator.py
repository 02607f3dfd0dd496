"""One simulated sensor: from a press to its true field, and to the image of it."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Self, cast

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import fft

from neo_core.errors import NeoError
from neo_core.images import Gray, JpegDecoder, luma
from neo_core.sensor import SensorProfile
from neo_force.field import Floats, Mask, lattice, pixel_grid, pixel_scaling
from neo_force.gel import patterns
from neo_force.gel.contact import Press, solve
from neo_force.gel.layer import Layer

Bgr = NDArray[np.uint8]

# The gel reaches this many thicknesses beyond the view, by when a load has all but faded.
_MARGIN = 2.5
_PATTERN_MARGIN_PX = 64
TINT_BGR = np.array([[0.92], [1.0], [1.04]], np.float32)


@dataclass(frozen=True)
class Contact:
    """The truth. Cells are those of the unloaded surface."""

    # (rows, cols, 3) newtons within the view, and the cells that touch.
    force: Floats
    mask: Mask
    # (3, ...) metres, on the grid of the simulator's `layer`.
    displacement_m: Floats

    def scaled(self, share: float) -> Self:
        """The same footprint under another load: exact for a flat indenter, and far cheaper."""
        force, moved = self.force * float(share), self.displacement_m * float(share)
        return replace(self, force=force, mask=self.mask & (share > 0), displacement_m=moved)


@dataclass(frozen=True)
class Optics:
    """What the camera adds to a frame."""

    brightness: float = 1.0
    # Change of brightness from the centre to the right edge, and to the bottom edge.
    gradient: tuple[float, float] = (0.0, 0.0)
    blur_px: float = 0.6
    noise_levels: float = 1.5

    def light(self, image_px: tuple[int, int]) -> tuple[Floats, Floats]:
        """A row and a column, whose product is the level of white at each pixel."""
        x, y = (np.linspace(-1, 1, n, dtype=np.float32) for n in image_px)
        row = 255 * self.brightness * (1 + self.gradient[0] * x - 0.08 * x**2)
        return row, (1 + self.gradient[1] * y - 0.05 * y**2)[:, None]


class GelSimulator:
    """`seed` picks the unit's speckle. Contact is solved on `refine`² parts of each cell."""

    def __init__(
        self,
        profile: SensorProfile,
        seed: int = 0,
        refine: int = 1,
        marker_pitch_px: float | None = None,
    ) -> None:
        if profile.gel is None:
            raise NeoError(f"profile '{profile.name}' has no `gel` to simulate; try 'nominal'")
        self.profile, self.gel, self.refine = profile, profile.gel, refine
        self.shape = lattice(*profile.view_px)
        self._seed, self._marker_pitch_px = seed, marker_pitch_px
        self._rng = np.random.default_rng([seed, 1])
        rows, cols = (refine * n for n in self.shape)
        cell_m = self.gel.view_m[0] / cols, self.gel.view_m[1] / rows
        margin = min(_MARGIN * self.gel.thickness_m / cell_m[0], 2 * cols)
        top, left = _padding(rows, margin), _padding(cols, margin)
        # Where the view lies on the layer's grid.
        self.view = slice(top, top + rows), slice(left, left + cols)
        elasticity = self.gel.thickness_m, self.gel.shear_modulus_pa, self.gel.poisson_ratio
        self.layer = Layer((rows + 2 * top, cols + 2 * left), cell_m, *elasticity)

    @cached_property
    def pattern(self) -> Floats:
        """The print, in rectified pixels, centred on the view. Assign to it to use another."""
        width, height = (side + 2 * _PATTERN_MARGIN_PX for side in self.profile.view_px)
        if self._marker_pitch_px:
            return patterns.markers((height, width), self._marker_pitch_px)
        return patterns.speckle((height, width), np.random.default_rng([self._seed, 0]))

    def press(self, press: Press) -> Contact:
        return self.load(solve(self.layer, press))

    def load(self, force_n: Floats) -> Contact:
        """The gel under any forces, given as planes (3, ...) on the grid of `layer`."""
        seen = np.ascontiguousarray(np.moveaxis(force_n[:, *self.view], 0, -1))
        force = self._on_lattice(seen) * self.refine**2
        mask = self._on_lattice((seen[..., 2] > 0).astype(np.float32)) >= 0.5
        return Contact(force, mask, self.layer.displacement(force_n))

    def flow(self, contact: Contact) -> Floats:
        """How far each cell moves in the rectified image: (rows, cols, 2) pixels."""
        pixels_per_m = np.divide(self.profile.view_px, self.gel.view_m).astype(np.float32)
        return self._on_lattice(self.apparent_motion_m(contact)[self.view]) * pixels_per_m

    def render(self, contact: Contact | None = None, optics: Optics | None = None) -> Bgr:
        """The camera's image, with fresh noise. With no contact, the unloaded gel."""
        return cast(Bgr, cv2.transform(self.render_gray(contact, optics), TINT_BGR))

    def render_gray(self, contact: Contact | None = None, optics: Optics | None = None) -> Gray:
        optics = optics or Optics()
        image: NDArray[Any] = cv2.remap(
            self.pattern, self._sources(contact), None, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT
        )
        if optics.blur_px:
            image = cv2.GaussianBlur(image, (0, 0), optics.blur_px)
        for share in optics.light(self.profile.image_px):
            image *= share
        # Drawing new noise would cost more than all the rest, so a frame takes a window of a store.
        noise = noise_store()
        start = self._rng.integers(noise.size - image.size) if image.size < noise.size else 0
        image += optics.noise_levels * np.resize(noise[start:][: image.size], image.shape)
        return cast(Gray, cv2.convertScaleAbs(np.maximum(image, 0, out=image)))

    def _on_lattice(self, fine: Floats) -> Floats:
        return cast(Floats, cv2.resize(fine, self.shape[::-1], interpolation=cv2.INTER_AREA))

    def apparent_motion_m(self, contact: Contact) -> Floats:
        """Sideways motion, plus the magnification of what comes nearer the camera."""
        u, v, depth = contact.displacement_m
        growth = depth / (self.gel.camera_distance_m - depth)
        x, y = (
            self.layer.x_m - self.gel.camera_offset_m[0],
            self.layer.y_m - self.gel.camera_offset_m[1],
        )
        return cv2.merge([u + (x + u) * growth, v + (y + v) * growth])

    def _sources(self, contact: Contact | None) -> Floats:
        """For each camera pixel, the place on the pattern that it sees."""
        size_m = np.multiply(self.layer.shape[::-1], self.layer.cell_m)
        # The inverse of the motion, on a grid of half cells.
        grid = np.multiply(self.layer.shape[::-1], 2 if self.refine == 1 else 1)
        here = pixel_grid(grid[1], grid[0])
        there = here
        if contact is not None:
            motion = cv2.resize(
                self.apparent_motion_m(contact), grid.tolist(), interpolation=cv2.INTER_LANCZOS4
            )
            motion = cv2.multiply(motion, (*(grid / size_m), 0, 0))
            for _ in range(10):
                moved = cv2.remap(motion, there, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
                there = cast(Floats, cv2.addWeighted(there, 0.3, here - moved, 0.7, 0))
        px_per_step = size_m / grid * np.divide(self.profile.view_px, self.gel.view_m)
        to_pattern = pixel_scaling(grid, self.pattern.shape[::-1], px_per_step)
        to_camera = pixel_scaling(grid, self.profile.view_px, px_per_step)
        if self.profile.homography:
            to_camera = np.linalg.inv(self.profile.homography) @ to_camera
        places = cv2.transform(there, to_pattern[:2])
        # Two planes, since OpenCV warps a pair of channels less finely.
        planes = [
            cv2.warpPerspective(
                plane, to_camera, self.profile.image_px, borderMode=cv2.BORDER_REPLICATE
            )
            for plane in cv2.split(places)
        ]
        return cast(Floats, cv2.merge(planes))


def _padding(cells: int, margin: float) -> int:
    """At least `margin` cells on each side, for a total that transforms quickly."""
    pad = int(np.ceil(margin))
    while fft.next_fast_len(cells + 2 * pad) != cells + 2 * pad:
        pad += 1
    return pad


@cache
def noise_store() -> Floats:
    return np.random.default_rng(0).standard_normal(1 << 21, np.float32)


def to_jpeg(image: Bgr | Gray, quality: int = 90) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def through_jpeg(image: Bgr | Gray, quality: int = 90) -> Gray:
    """The grey image that a converter gets when the camera sends this one."""
    return luma(JpegDecoder()(to_jpeg(image, quality)))
