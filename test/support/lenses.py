"""Views of the board through lenses in closed form. Nothing here shares code with the fit."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from neo_tactile.lens import board

SQUARE_PX = 60
# Radians from the axis at a distance from the centre, in focal lengths.
ANGLES = {
    "equidistant": lambda radius: radius,
    "equisolid": lambda radius: 2 * np.arcsin(np.minimum(radius / 2, 1)),
    "pinhole": np.arctan,
}


@dataclass
class Lens:
    kind: str
    focal_px: float
    centre_px: tuple = (323.4, 176.8)
    size: tuple = (640, 360)
    # Past this angle from the axis, the image is black.
    limit_deg: float = 180

    def rays(self, pixels):
        flat = (np.asarray(pixels, float) - self.centre_px) / self.focal_px
        radius = np.linalg.norm(flat, axis=-1, keepdims=True) + 1e-12
        angle = ANGLES[self.kind](radius)
        return np.concatenate([flat / radius * np.sin(angle), np.cos(angle)], axis=-1)

    @cached_property
    def _fine_rays(self):
        axes = [np.arange(2 * side) / 2 - 0.25 for side in self.size]
        return self.rays(np.stack(np.meshgrid(*axes), axis=-1)).astype(np.float32)

    @cached_property
    def _sheet(self):
        sheet = np.pad(board.picture(SQUARE_PX), SQUARE_PX // 2, constant_values=255)
        return cv2.GaussianBlur(sheet * np.float32(0.75) + 25, (0, 0), 0.8)

    def view(self, pixel, tilt, distance, random, facing=True, bend=0.0):
        """The board's middle is at `pixel`, so many squares away; `tilt` is a rotation vector."""
        ray = self.rays(pixel)
        towards = Rotation.align_vectors([ray], [[0, 0, 1]])[0] if facing else Rotation.identity()
        turn = (towards * Rotation.from_rotvec(tilt)).as_matrix()
        middle = ray * distance / (1 if facing else ray[2])
        local = cv2.transform(self._fine_rays, np.linalg.inv(np.c_[turn[:, :2], middle]))
        x, y = (local[..., axis] / np.maximum(local[..., 2], 1e-6) for axis in (0, 1))
        y += bend * np.sin(x)
        places = [
            it * SQUARE_PX + (side - 1) / 2
            for it, side in zip((x, y), self._sheet.shape[::-1], strict=True)
        ]
        fine = cv2.remap(self._sheet, *places, cv2.INTER_LINEAR, borderValue=110)
        fine[self._fine_rays[..., 2] < np.cos(np.radians(self.limit_deg))] = 4
        image = cv2.GaussianBlur(
            cv2.resize(fine, self.size, interpolation=cv2.INTER_AREA), (0, 0), 0.6
        )
        return np.clip(image + 2 * random.standard_normal(image.shape, np.float32), 0, 255).astype(
            np.uint8
        )

    def views(self, count=28, seed=0, across=(0.1, 0.9), tilt=0.5, **options):
        """Swept over the image, as someone would who follows the guidance."""
        random, images = np.random.default_rng(seed), []
        for number in range(count):
            shares = np.interp(number % 7, [0, 6], across), 0.15 + 0.7 * (number % 4) / 3
            turn = random.uniform(-1, 1, 3) * [tilt, tilt, 0.6]
            distance = self.focal_px / self.size[0] * random.uniform(15, 20)
            images.append(
                self.view(np.multiply(shares, self.size), turn, distance, random, **options)
            )
        return images

    def misses_px(self, found):
        """How far OpenCV, with these intrinsics, puts true rays from pixels all over the image."""
        axes = [np.linspace(0, side - 1, 33) for side in self.size]
        pixels = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        pixels = pixels[self.rays(pixels)[:, 2] > np.cos(np.radians(min(self.limit_deg, 89)))]
        matrix = np.array([[found["fx"], 0, found["cx"]], [0, found["fy"], found["cy"]], [0, 0, 1]])
        project = (
            cv2.fisheye.projectPoints if found["model"] == "equidistant" else cv2.projectPoints
        )
        zero, distortion = np.zeros((3, 1)), np.array(found["distortion"])
        seen = project(self.rays(pixels)[:, None], zero, zero, matrix, distortion)[0]
        return np.linalg.norm(seen.reshape(-1, 2) - pixels, axis=1)


# 160° across the image's width.
FISHEYE = Lens("equidistant", 320 / np.radians(80))
