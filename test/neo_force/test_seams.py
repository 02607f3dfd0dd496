"""Torn and rolled frames, and the sound ones that must not be taken for them."""

import numpy as np
import pytest

from neo_force.gel import indenters
from neo_force.gel.contact import Press
from neo_force.gel.simulator import through_jpeg
from neo_force.seams import ROLLED, TORN, SeamCheck
from support.gel import ball, drifted, shot, unit
from support.real_gels import SETS, recording

GELS = pytest.mark.parametrize("pitch_px", [None, 36, 40], ids=["speckle", "dots", "even borders"])


@GELS
def test_a_run_of_rolled_frames_is_refused_and_the_next_frame_is_not(pitch_px):
    gel = unit(marker_pitch_px=pitch_px)
    check = SeamCheck(shot(gel))
    for shift_px in (8, 16, 16, 16, -8, 100, 300):
        assert check(np.roll(shot(gel, ball()), shift_px, 1)) == ROLLED
    assert check(shot(gel, ball())) == ""


@GELS
def test_a_face_that_drags_the_whole_pattern_is_not_a_roll(pitch_px):
    gel = unit(marker_pitch_px=pitch_px)
    dragged = gel.press(Press(indenters.rectangle(0.06, 0.06), 1e-4, shear=(0.3, 0)))
    assert gel.flow(dragged)[..., 0].min() > 8
    assert SeamCheck(shot(gel))(shot(gel, dragged)) == ""


@GELS
def test_drift_and_coarse_compression_leave_a_frame_sound(pitch_px):
    gel = unit(marker_pitch_px=pitch_px)
    check = SeamCheck(shot(gel))
    assert check(drifted(shot(gel), 0.005, 2, 2, 0.3)) == ""
    assert check(through_jpeg(gel.render(ball()), 25)) == ""


@pytest.mark.parametrize("name", SETS)
def test_real_frames_are_sound_until_they_are_rolled_or_torn(public_data, name):
    reference, frames = recording(public_data, name)
    check = SeamCheck(reference)
    assert np.mean([bool(check(frame)) for frame in frames]) < 0.01
    frame, row = frames[len(frames) // 2], len(reference) // 2 + 3
    assert all(check(np.roll(frame, shift_px, 1)) for shift_px in (8, -16, 75))
    assert check(np.vstack([frame[:row], np.roll(frame, 75, 1)[row:]])) == TORN
