"""Made-up sensors that no elastic layer describes, with the force that each image stands for."""

import cv2
import numpy as np

from neo_core.sensor import SensorProfile
from neo_force.gel.simulator import GelSimulator

VIEW = ["--view-mm", 20, 15]
_SIZE = 320, 240


def simulator(kind, youngs_modulus_pa=150e3):
    nominal = SensorProfile.load("nominal")
    changes = {"view_m": (0.02, 0.015), "youngs_modulus_pa": youngs_modulus_pa}
    gel = nominal.gel.model_copy(update=changes)
    return GelSimulator(nominal.model_copy(update={"kind": kind, "image_px": _SIZE, "gel": gel}), 3)


class _Sensor:
    def __init__(self, kind):
        self._unloaded = simulator(kind).render()[..., ::-1].astype(np.float32)
        self._rng = np.random.default_rng(0)

    def _shot(self, light):
        return np.clip(light + self._rng.normal(0, 1, light.shape), 0, 255).astype(np.uint8)


class GlowingRim(_Sensor):
    """A plain gel under a soft object: no contact shows, and its top and bottom edges glow."""

    def __init__(self):
        super().__init__("shaded")
        rows = np.arange(_SIZE[1])[:, None, None]
        top, bottom = np.exp(-rows / 14), np.exp(-rows[::-1] / 14)
        self._glow = top * (0, 0, 0.02) + bottom * (0.02, 0, 0)

    def __call__(self, force_n, exposure=1.0):
        return self._shot(self._unloaded * (1 + force_n * self._glow) * exposure)


class FloatingPad(_Sensor):
    """A stiff pad with dots on soft mounts. It slides with shear and nears the camera as one."""

    def __init__(self):
        super().__init__("dots")

    def __call__(self, right_n, down_n, pressure_n):
        warp = cv2.getRotationMatrix2D((159.5, 119.5), 0, 1 + 0.004 * pressure_n)
        warp[:, 2] += 1.5 * right_n, 0.5 * down_n
        return self._shot(
            cv2.warpAffine(self._unloaded, warp, _SIZE, borderMode=cv2.BORDER_REFLECT)
        )


def save_clip(folder, images, header, rows):
    """Write RGB images and the log that `neo calibrate gel` finds beside them."""
    folder.mkdir(parents=True)
    for number, image in enumerate(images):
        cv2.imwrite(folder / f"{number:03}.png", image[..., ::-1])
    lines = [header, *(",".join(map(str, np.atleast_1d(row))) for row in rows)]
    (folder / "weights.csv").write_text("\n".join(lines))
    return folder
