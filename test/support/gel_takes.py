"""Takes whose fingers show the simulated gel under a known load."""

from functools import cache

import numpy as np

from neo_core.sensor import SensorProfile
from neo_force.gel.contact import Press
from neo_force.gel.indenters import sphere
from neo_force.gel.simulator import GelSimulator, Optics, to_jpeg
from support.bags import Recording, make_rig, numbered_image

FINGER = "left/tactile_left"


@cache
def _gel():
    gel = GelSimulator(SensorProfile.load("nominal"), 1)
    return gel, gel.press(Press(sphere(0.01), depth_m=7e-4, shear=(0.2, 0.3)))


@cache
def gel_jpeg(load, _number=0):
    """`load` is a share of the full press. Each number has its own noise."""
    gel, contact = _gel()
    return to_jpeg(gel.render(contact.scaled(load) if load else None, Optics()))


def net_force(load):
    """In the finger frame, whose y points up the image."""
    return _gel()[1].force.sum(axis=(0, 1)) * [1, -1, 1] * load


def pressed_take(loads, sensor="nominal", seed=0, reference=True):
    """One finger, with one frame for each load."""

    def image(name, number, _):
        return gel_jpeg(loads[number], number) if name == FINGER else numbered_image(name, number)

    rig = make_rig({"tactile_left": {"sensor": sensor}, "tactile_right": None})
    recording = Recording(rig, len(loads) / 30, image=image, seed=seed)
    if reference:
        recording.add_reference(FINGER, gel_jpeg(0, -1))
    return recording


LOADS = tuple(np.r_[0, 0, 0.5, 1, 1, 0].tolist())


def shaded_profile(kind):
    """The nominal gel, lit and filmed as a shaded one."""
    return SensorProfile.load("nominal").model_copy(update={"kind": kind, "image_px": (320, 180)})


@cache
def shaded_press(kind):
    """The simulator and its full press, right of the centre and dragged to the right."""
    gel = GelSimulator(shaded_profile(kind), 1)
    return gel, gel.press(Press(sphere(0.004), 7e-4, position_m=(0.004, 0), shear=(0.3, 0)))


@cache
def shaded_jpeg(kind, load, _number=0):
    gel, contact = shaded_press(kind)
    return to_jpeg(gel.render(contact.scaled(load) if load else None))


def shaded_take(loads, kinds=("shaded_dots", "shaded"), sensor=None, seed=0):
    """A finger of each kind, with recorded references and one frame for each load."""
    fingers = dict(zip((FINGER, "left/tactile_right"), kinds, strict=True))

    def image(name, number, _):
        if name in fingers:
            return shaded_jpeg(fingers[name], loads[number], number)
        return numbered_image(name, number)

    rig = make_rig({name: {"sensor": sensor} for name in ("tactile_left", "tactile_right")})
    recording = Recording(rig, len(loads) / 30, image=image, seed=seed)
    for name, kind in fingers.items():
        recording.add_reference(name, shaded_jpeg(kind, 0, -1))
    return recording
