"""Flow against known motion, and the frames that must get none."""

import cv2
import numpy as np
import pytest

from neo_force.field import pixel_grid
from neo_force.gel import indenters, patterns
from neo_force.gel.contact import Press
from neo_force.gel.samples import samples
from neo_force.gel.simulator import Optics
from neo_force.tracking import Tracker
from neo_force.tracking.markers import dot_finder
from support.gel import NOMINAL, ball, shot, unit
from support.real_gels import DOTTED, SETS, recording

pytestmark = pytest.mark.slow


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def gray(path):
    return cv2.imread(path, cv2.IMREAD_GRAYSCALE)


def track_px(reference, frame, profile=None):
    motion = Tracker(profile, reference)(frame)
    assert not motion.problem
    return motion, motion.flow * np.divide(reference.shape[::-1], motion.flow.shape[1::-1])


def dragged(image, shift_px, spread_px):
    """The image with its middle moved this far, and the motion at any (..., 2) places."""
    centre = (np.array(image.shape[::-1]) - 1) / 2

    def motion(places):
        distance = np.linalg.norm(places - centre, axis=-1, keepdims=True)
        return np.exp(-((distance / spread_px) ** 2) / 2) * shift_px

    sources = here = pixel_grid(*image.shape)
    for _ in range(10):
        sources = here - motion(sources)
    moved = cv2.remap(
        image, sources.astype(np.float32), None, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE
    )
    return moved, motion


def cell_places(flow, image):
    return (pixel_grid(*flow.shape[:2]) + 0.5) * image.shape[1] / flow.shape[1] - 0.5


@pytest.mark.parametrize("shear", [(0, 0), (0.3, -0.2), (0.6, 0)])
def test_flow_follows_a_simulated_press(shear):
    gel = unit()
    contact = gel.press(Press(indenters.sphere(0.01), 1e-3, shear=shear))
    assert rms(track_px(shot(gel), shot(gel, contact))[1] - gel.flow(contact)) < 0.3


def test_a_flat_face_dragged_seven_cells_is_found():
    *_, sample = samples(NOMINAL, 3, 777)
    motion = track_px(sample.reference, sample.frame)[0]
    assert abs(motion.flow).max() > 7
    assert motion.tracked[sample.mask].mean() > 0.8


def test_flow_follows_a_shift_of_five_cells():
    gel = unit()
    reference = shot(gel)
    gel.pattern = np.roll(gel.pattern, (-12, 40), (0, 1))
    motion, flow = track_px(reference, shot(gel))
    assert motion.tracked.mean() > 0.8
    assert rms(flow[motion.tracked] - (40, -12)) < 0.2


@pytest.mark.parametrize(("name", "column"), [("L1", 1), ("L3", 3), ("L5", 5)])
def test_the_dic_challenge_sinusoid_of_a_tenth_of_a_pixel(public_data, name, column):
    folder = public_data / "speckle/dic_challenge/sample14"
    truth = np.loadtxt(folder / "command.csv", delimiter=",")[:1920, column].reshape(3, 80, 8)
    images = [gray(folder / f"{file}.png")[100:460, :1920] for file in ("reference", name)]
    pairs = zip(*(np.hsplit(image, 3) for image in images), strict=True)
    error = np.array([track_px(*pair)[1][..., 0] for pair in pairs]) - truth.mean(-1)[:, None]
    assert rms(np.median(error, axis=1)) < 0.02
    assert rms(error) < 0.06


@pytest.mark.parametrize("shift_px", [0.0, 0.1])
def test_the_dic_challenge_shift_under_changing_contrast(public_data, shift_px):
    folder = public_data / "speckle/dic_challenge/sample5"
    frame = gray(folder / f"x{shift_px:.2f}_y{shift_px:.2f}.png")
    flow = track_px(gray(folder / "reference.png"), frame)[1]
    assert np.median(flow, (0, 1)) == pytest.approx([shift_px] * 2, abs=0.02)


@pytest.mark.parametrize(
    "file",
    [
        "unical/DM-Tac/0000.png",
        "punyo_bubble/frames/rgb_000.png",
        "unical/Tac3D/0000.png",
        "feats/nocontact_train_sensor.png",
        "fots/0.png",
    ],
)
def test_real_gels_under_a_known_warp(public_data, file):
    reference = gray(public_data / "tactile" / file)
    frame, truth = dragged(reference, (8, -5), reference.shape[1] / 6)
    motion, flow = track_px(reference, frame)
    error = (flow - truth(cell_places(flow, reference)))[motion.tracked]
    assert motion.tracked.mean() > 0.5
    assert rms(error) < 0.5


def test_a_real_marker_gel_is_not_read_a_whole_step_off(public_data):
    folder = public_data / "tactile/fots"
    before, after = (np.loadtxt(folder / f"{n}.csv", delimiter=",", skiprows=1) for n in "01")
    flow = track_px(gray(folder / "0.png"), gray(folder / "1.png"))[1]
    x, y = np.clip((before[:, :2] + before[:, 2:]) // 4, 0, (79, 59)).astype(int).T
    error = np.linalg.norm(flow[y, x] - (after - before)[:, 2:], axis=1)
    # The file's own motion is rough and in whole pixels; the dots are 29 px apart.
    assert np.median(error) < 1.5
    assert error.max() < 10


def test_a_real_gel_with_no_pattern_is_invalid(public_data):
    image = gray(public_data / "tactile/unical/GelSight/0000.png")
    assert "no pattern" in Tracker(None, image)(image).problem


@pytest.mark.parametrize("shear_px", [10, 25, 40])
def test_a_damaged_marker_is_marked_and_the_rest_are_right(shear_px):
    # Seven by nine dots.
    reference = np.uint8(255 * patterns.markers((480, 640), 70))
    damaged = cv2.circle(reference.copy(), (390, 170), 16, int(reference.max()), -1)
    cv2.line(damaged, (120, 330), (260, 360), 60, 2)
    frame, truth = dragged(damaged, (shear_px, 0), 130)
    motion, flow = track_px(reference, frame)
    assert not motion.tracked[170 // 8, 390 // 8]
    assert motion.tracked.mean() > 0.9
    assert rms((flow - truth(cell_places(flow, reference)))[motion.tracked]) < 1


def patched(level):
    return cv2.circle(shot(unit(), ball()), (300, 180), 40, level, -1)


def torn(row):
    return np.vstack([shot(unit(), ball())[:row], np.roll(shot(unit(), ball()), 48, 1)[row:]])


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (lambda: patched(255), "saturated"),
        (lambda: patched(0), "black"),
        (lambda: np.zeros((360, 640), np.uint8), "black"),
        (lambda: np.full((360, 640), 128, np.uint8), "lost"),
        (lambda: cv2.circle(shot(unit()), (300, 180), 80, 128, -1), "lost"),
        (lambda: shot(unit(seed=2)), "lost"),
        (lambda: torn(200), "torn"),
        (lambda: torn(37), "torn"),
        (lambda: np.vstack([shot(unit(), ball())[:136], shot(unit())[136:]]), "torn"),
        (lambda: np.vstack([shot(unit())[:320], np.full((40, 640), 128, np.uint8)]), "torn"),
    ],
)
def test_a_frame_that_cannot_be_trusted_names_the_cause(frame, cause):
    assert cause in Tracker(NOMINAL, shot(unit()))(frame()).problem


def test_a_blank_gel_is_invalid_even_with_camera_noise():
    gel = unit()
    gel.pattern = np.full_like(gel.pattern, 0.5)
    assert "no pattern" in Tracker(NOMINAL, shot(gel))(shot(gel)).problem


def test_a_torn_marker_frame_is_told_from_an_edge_that_drags_half_the_pad():
    gel = unit(marker_pitch_px=40)
    track, frame = Tracker(NOMINAL, shot(gel)), shot(gel)
    assert "torn" in track(np.vstack([frame[:200], np.roll(frame, 16, 1)[200:]])).problem
    edge = Press(indenters.rectangle(0.036, 0.012), 1e-4, (0, 0.007), (0.5, 0))
    assert not track(shot(gel, gel.press(edge))).problem


def test_speckle_has_no_dots_and_a_grid_of_either_shade_has():
    assert not any(dot_finder(s.reference) for s in samples(NOMINAL, 8, 5, ["none"], refine=1))
    grid = shot(unit(marker_pitch_px=40))
    assert dot_finder(grid)
    assert dot_finder(~grid)


@pytest.mark.parametrize("pitch_px", [30, 48, 64])
def test_the_gaps_between_dots_are_not_taken_for_them(pitch_px):
    gel = unit(marker_pitch_px=pitch_px)
    bright = Optics(brightness=1.4)
    flow = track_px(shot(gel, None, bright), shot(gel, ball(), bright))[1]
    assert rms(flow - gel.flow(ball())) < 0.7


@pytest.mark.parametrize("name", SETS)
def test_real_gels_have_dots_or_not(public_data, name):
    assert bool(dot_finder(recording(public_data, name)[0])) == (name in DOTTED)


@pytest.mark.parametrize("name", DOTTED)
def test_real_dots_are_followed_through_their_recording(public_data, name):
    reference, frames = recording(public_data, name)
    track = Tracker(None, reference)
    assert np.mean([bool(track(frame).problem) for frame in frames]) < 0.01
    frame, truth = dragged(reference, (4, -3), reference.shape[1] / 5)
    motion, flow = track_px(reference, frame)
    assert np.median(abs(flow - truth(cell_places(flow, reference)))[motion.tracked]) < 0.3


def test_the_mirror_image_of_a_real_gel_is_not_read(public_data):
    reference = recording(public_data, "oblique")[0]
    usable = Tracker(None, reference)(reference).usable
    assert usable[20:55, 20:40].all()
    assert not usable[68:].any()
