"""Public presses of real shaded gels, with their labels. None of them was trained on."""

import csv
import re
from dataclasses import dataclass

import cv2
import numpy as np

from neo_core.images.decoding import to_gray
from neo_core.sensor import SensorProfile
from neo_force.converter import open_converter
from support import gel

# These options tell `neo calibrate gel` where the Wedge's pad is.
WEDGE = ["--view-mm", 35, 27, "--corners", 67, 68, 465, 113, 475, 383, 73, 437]

# Model-labelled, from the images alone: the centre and radius in pixels of each clear press.
DIGIT_CIRCLES = {
    "0000.jpg": (146, 130, 25),
    "0001.jpg": (147, 80, 31),
    "0002.jpg": (141, 210, 31),
    "0003.jpg": (69, 119, 29),
    "0004.jpg": (182, 196, 34),
    "0005.jpg": (191, 224, 31),
    "0006.jpg": (152, 60, 33),
    "0007.jpg": (57, 231, 31),
    "0009.jpg": (97, 186, 32),
    "0010.jpg": (81, 108, 29),
    "0011.jpg": (112, 77, 25),
    "0012.jpg": (35, 126, 28),
    "0013.jpg": (147, 137, 30),
}


def rgb(path):
    return cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)


def clip(path):
    video, frames = cv2.VideoCapture(str(path)), []
    while (frame := video.read()[1]) is not None:
        frames.append(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB))
    return frames


@dataclass
class Balls:
    """Presses of a ball, each with the circle of its contact."""

    reference: np.ndarray
    frames: list
    circles: list

    @classmethod
    def load(cls, reference, folder, circles):
        return cls(reference, [rgb(folder / name) for name in circles], list(circles.values()))

    @classmethod
    def of_folder(cls, folder):
        """It holds `reference.*`, `frames/`, and `circles.csv` of image, x, y and radius."""
        _, *rows = csv.reader((folder / "circles.csv").read_text().splitlines())
        circles = {name: tuple(map(float, circle)) for name, *circle in rows}
        return cls.load(rgb(next(folder.glob("reference.*"))), folder / "frames", circles)

    def in_grey(self):
        reference, *frames = map(to_gray, [self.reference, *self.frames])
        return Balls(reference, frames, self.circles)

    def median_iou(self, contact_of=None):
        """`contact_of` gives a frame's contact, at any size. The default is Neo's."""
        convert = open_converter(None, self.reference)
        contact_of = contact_of or (lambda frame: convert(frame).contact)
        ys, xs = np.indices(self.reference.shape[:2])
        scores = []
        for frame, (x, y, radius) in zip(self.frames, self.circles, strict=True):
            found = cv2.resize(contact_of(frame).astype(np.float32), xs.shape[::-1]) > 0.5
            truth = np.hypot(xs - x, ys - y) <= radius
            scores.append((found & truth).sum() / (found | truth).sum())
        return float(np.median(scores))


def mini_balls(real):
    return Balls.of_folder(real / "mini_dots_ball")


def digit_balls(real):
    folder = real / "digit_ball"
    median = np.median([rgb(path) for path in folder.glob("*.jpg")], axis=0).astype(np.uint8)
    return Balls.load(median, folder, DIGIT_CIRCLES)


def lab_balls(real):
    folder = real / "plain_known_depth"
    found = re.findall(r"(\S+) \((\d+), (\d+)\) (\d+)", (folder / "calib_res.txt").read_text())
    circles = {name: tuple(map(int, circle)) for name, *circle in found}
    return Balls.load(rgb(folder / "background.jpg"), folder, circles)


def wedge_forces(real, name):
    """The frames of one clip of a GelSight Wedge, and the gauge's newtons for each."""
    frames = clip(real / f"wedge_force/{name}.avi")
    force_n = np.loadtxt(real / f"wedge_force/{name}.csv", delimiter=",", skiprows=1)[:, 1]
    return frames[: len(force_n)], force_n[: len(frames)]


def force_log(folder):
    return list(csv.DictReader((folder / "force.csv").read_text().splitlines()))


def allsight_readings(real):
    """Each press of an AllSight, read against its own reference, and its newtons."""
    folder = real / "allsight_force"
    rows = force_log(folder)
    readings = [
        open_converter(None, rgb(folder / row["reference"]))(rgb(folder / row["image"]))
        for row in rows
    ]
    return readings, np.array([-float(row["fz_N"]) for row in rows])


def depth_errors_mm(real):
    """Of the deepest cell, for four shapes at four depths that their files' names give."""
    folder = real / "plain_known_depth"
    profile = SensorProfile(name="scale", image_px=(320, 320), pixel_m=5.926e-5)
    convert = open_converter(profile, rgb(folder / "background.jpg"))
    return np.array(
        [
            1e3 * convert(rgb(path)).depth.max() - float(path.stem.rpartition("_")[2])
            for path in sorted(folder.glob("*_[01].*.jpg"))
        ]
    )


def drifted(image):
    """By 0.5% of zoom, 2 px and 0.3 degrees, all at once."""
    return gel.drifted(image, 0.005, 1.6, 1.2, 0.3)
