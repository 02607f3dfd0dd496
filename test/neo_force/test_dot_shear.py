"""Shear from dots, given the true pressure and depth of a simulated press."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from neo_force.dot_shear import DotShear
from neo_force.field import pixel_grid
from neo_force.gel import indenters
from neo_force.gel.contact import Press
from neo_force.summary import summarise
from support.gel import BALL, NOMINAL, drifted, shot, unit

NOTHING = np.zeros((45, 80), np.float32)
STILL = replace(BALL, shear=(0, 0))


def read(press, drift=(), free_frames=1):
    """The field with its shear from the dots, and the true one."""
    gel = unit(marker_pitch_px=48)
    contact, shear_of = gel.press(press), DotShear(NOMINAL, shot(gel))
    # Shading shows the contact where the gel has moved to.
    sources = cells = pixel_grid(*gel.shape)
    for _ in range(8):
        sources = cells - cv2.remap(gel.flow(contact) / 8, sources, None, cv2.INTER_LINEAR)
    pressure, depth_cells = (
        cv2.remap(plane.copy(), sources, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        for plane in (contact.force[..., 2], contact.displacement_m[2][gel.view] / 3.5e-4)
    )
    pressure *= contact.force[..., 2].sum() / pressure.sum()
    for _ in range(free_frames):
        assert not shear_of(drifted(shot(gel), *drift), NOTHING, NOTHING)[0].any()
    shear, problem = shear_of(drifted(shot(gel, contact), *drift), pressure, depth_cells)
    assert not problem
    assert not shear[pressure == 0].any()
    return np.dstack([shear, pressure]), contact.force


def summary(force):
    return summarise(force, force[..., 2] > 0, NOMINAL.gel.view_m)


def shear_error(force, truth):
    """Of the net shear, as a share of the net pressure."""
    return np.linalg.norm((force - truth).sum((0, 1))[:2]) / truth[..., 2].sum()


@pytest.mark.parametrize(
    "press",
    [
        BALL,
        Press(indenters.rectangle(0.009, 0.006), 4e-4, (-0.005, 0.001), (-0.2, 0.3)),
        Press(indenters.rectangle(0.06, 0.06), 5e-5, shear=(0, 0.15)),
    ],
    ids=["ball", "block", "whole pad"],
)
def test_the_net_shear_is_right(press):
    assert shear_error(*read(press)) < 0.05


@pytest.mark.parametrize("position_m", [(0, 0), (0.01, 0.004)])
def test_pressing_alone_gives_no_shear(position_m):
    force, _ = read(replace(STILL, position_m=position_m))
    assert abs(force[..., :2]).sum() < 0.05 * force[..., 2].sum()
    assert summary(force).slip < 0.1


@pytest.mark.parametrize("free_frames", [0, 1])
@pytest.mark.parametrize("press", [STILL, BALL], ids=["still", "sheared"])
def test_drift_of_the_mount_is_not_shear(press, free_frames):
    assert shear_error(*read(press, (0.005, 2, -2, 0.3), free_frames)) < 0.05


@pytest.mark.parametrize("share", [0.25, 0.5, 0.85])
def test_slip_follows_the_share_of_the_grip_in_use(share):
    force, _ = read(replace(BALL, shear=(0, share * BALL.friction)))
    assert summary(force).slip == pytest.approx(share, abs=0.12)


def test_a_twist_gives_its_torsion():
    force, truth = read(Press(indenters.rectangle(0.009, 0.009), 4e-4, twist_rad=0.08))
    assert summary(force).torsion == pytest.approx(summary(truth).torsion, rel=0.3)


def test_a_faint_false_contact_on_still_dots_does_not_slip():
    gel = unit(marker_pitch_px=48)
    pressure = cv2.circle(NOTHING.copy(), (30, 20), 3, 1e-4, -1)
    shear, _ = DotShear(NOMINAL, shot(gel))(shot(gel), pressure, pressure * 100)
    assert summary(np.dstack([shear, pressure])).slip < 0.05


def test_lost_dots_and_a_gel_with_none_are_problems():
    dotted, speckled = shot(unit(marker_pitch_px=48)), shot(unit())
    assert "lost" in DotShear(NOMINAL, dotted)(dotted * 0 + 128, NOTHING + 1, NOTHING)[1]
    assert "no dots" in DotShear(NOMINAL, speckled)(speckled, NOTHING + 1, NOTHING)[1]
