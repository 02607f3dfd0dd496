"""Shaded gels: simulated ones against the contact solver, and real ones against their labels."""

import cv2
import numpy as np
import pytest

from neo_core.errors import NeoError
from neo_core.images.decoding import Picture, PictureDecoder, to_gray, to_rgb
from neo_core.images.frames import Frames
from neo_core.sensor import SensorProfile
from neo_force.converter import open_converter
from neo_force.features import cell_area_m2
from neo_force.footage import open_for
from neo_force.gel.lights import RGB_LAMPS, Lights
from neo_force.gel.simulator import GelSimulator, Optics, to_jpeg
from neo_force.grey_dots import SHADED_IN_GREY
from neo_force.interface import LOADED_REFERENCE, BadReferenceError
from neo_force.live import LiveFinger
from neo_force.rectify import Rectifier
from neo_force.shading.converter import DOUBTFUL_DENT
from neo_force.shading.rough import RoughReader
from support import real_presses
from support.gel import NOMINAL, ball
from support.real_presses import clip, drifted, rgb

PLAIN, DOTTED = (NOMINAL.model_copy(update={"kind": it}) for it in ("shaded", "shaded_dots"))


def seen(gel, contact=None, **optics):
    return gel.render(contact, Optics(**optics))[..., ::-1].copy()


@pytest.fixture
def real(public_data):
    return public_data / "tactile/real"


def test_a_lamp_lights_a_slope_by_lamberts_law():
    lamp = RGB_LAMPS[0]
    lights, rows = Lights((65, 65), [lamp] * 3, ambient=0), np.indices((65, 65), np.float32)[0]
    # The lamp stands above the image, so a surface that goes in toward the bottom faces it.
    normal = np.array([-0.2, 1]) / np.hypot(0.2, 1)
    toward = np.array([-lamp.gain, 1])
    ratio = lights(0.2 * rows)[32, 32] / lights()[32, 32]
    np.testing.assert_allclose(ratio, normal @ toward, rtol=0.01)


@pytest.mark.parametrize("profile", [PLAIN, DOTTED], ids=["plain", "dots"])
def test_a_simulated_press_is_read_and_its_release_leaves_nothing(profile):
    gel, truth = GelSimulator(profile), ball()
    convert = open_converter(profile, seen(gel))
    reading = convert(seen(gel, truth, brightness=0.9))
    assert (reading.contact & truth.mask).sum() > 0.75 * (reading.contact | truth.mask).sum()
    assert reading.depth.max() == pytest.approx(gel.depth_m(truth).max(), rel=0.3)
    assert reading.force[..., 2].sum() == pytest.approx(truth.force[..., 2].sum(), rel=0.4)
    assert convert.measures_shear == reading.force[..., :2].any() == (profile is DOTTED)
    free = convert(drifted(seen(gel)))
    assert free.valid
    assert not free.force.any()
    assert not free.depth.any()


@pytest.mark.parametrize("kind", ["speckle", "dots", "shaded", "shaded_dots"])
def test_the_kind_is_told_from_the_unloaded_image(kind):
    gel = GelSimulator(NOMINAL.model_copy(update={"kind": kind}))
    assert open_converter(None, seen(gel)).kind == kind


def blocks():
    shades = np.random.default_rng(0).integers(30, 220, (9, 12, 3), np.uint8)
    return cv2.resize(shades, (320, 240), interpolation=cv2.INTER_NEAREST)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.full((240, 320, 3), 4, np.uint8), "black"),
        (np.full((240, 320, 3), 255, np.uint8), "saturated"),
        (np.full((240, 320), 128, np.uint8), "no pattern and no shading"),
        (blocks(), "sharp detail"),
    ],
    ids=["black", "white", "blank", "a scene"],
)
def test_an_image_of_no_gel_is_refused(image, cause):
    with pytest.raises(BadReferenceError, match=cause):
        open_converter(None, image)


def test_a_calibration_of_the_pattern_gives_no_newtons_on_a_shaded_gel():
    convert = open_converter(NOMINAL, seen(GelSimulator(DOTTED)))
    assert (convert.kind, convert.unit) == ("shaded_dots", "relative")


def test_faulty_frames_are_invalid():
    gel = GelSimulator(PLAIN)
    convert, frame = open_converter(None, seen(gel)), seen(gel, ball())
    glare = cv2.circle(frame.copy(), (100, 100), 80, (255, 255, 255), -1)
    assert "rolled" in convert(np.roll(frame, 16, axis=1)).problem
    assert "saturated" in convert(glare).problem
    assert "grey" in convert(frame[..., 1].copy()).problem
    assert "grey" in convert(np.dstack([frame[..., 1]] * 3)).problem
    assert "size" in convert(frame[1:]).problem
    assert "lamps" in convert((frame * (0.1, 1, 1)).astype(np.uint8)).problem


def test_naming_the_kind_does_not_let_a_black_reference_pass():
    with pytest.raises(BadReferenceError, match="black"):
        open_converter(PLAIN, np.zeros((360, 640, 3), np.uint8))


def test_a_view_that_misses_the_image_is_refused():
    away = PLAIN.model_copy(update={"homography": ((1, 0, 5000), (0, 1, 0), (0, 0, 1))})
    with pytest.raises(NeoError, match="homography"):
        open_converter(away, seen(GelSimulator(PLAIN)))


def test_a_dim_first_frame_gives_way_to_the_next_if_that_is_free(tmp_path):
    gel = GelSimulator(PLAIN)
    dim = (gel.render() * (0.6, 0.5, 0.8)).astype(np.uint8)
    for number, image in enumerate([dim, gel.render()]):
        cv2.imwrite(tmp_path / f"{number}.png", image)
    assert open_for(None, Frames(tmp_path), False).change_of_light(seen(gel)) < 0.015
    cv2.imwrite(tmp_path / "1.png", gel.render(ball()))
    assert open_for(None, Frames(tmp_path), False).change_of_light(dim[..., ::-1].copy()) < 0.005


def test_another_real_sensors_profile_does_not_lend_its_reference(real):
    other = cv2.imread(real / "mini_plain_rest/background.jpg")
    flipped = SensorProfile(name="other", image_px=(320, 240)).with_reference(to_jpeg(other[::-1]))
    with pytest.raises(BadReferenceError, match="does not match"):
        open_for(flipped, Frames(real / "mini_plain_objects"), True)


def test_a_loaded_reference_is_found():
    gel = GelSimulator(PLAIN)
    assert open_converter(None, seen(gel, ball()))(seen(gel)).problem == LOADED_REFERENCE
    with pytest.raises(BadReferenceError, match="shows a load"):
        open_converter(PLAIN.with_reference(to_jpeg(gel.render())), seen(gel, ball()))


def test_a_live_finger_is_not_tared_under_load():
    gel, finger = GelSimulator(PLAIN), LiveFinger(None)
    for contact in [None] * 10 + [ball()] * 10:
        reading = finger(Picture(to_jpeg(gel.render(contact)), "jpeg"))
    assert reading.contact.any()
    with pytest.raises(BadReferenceError, match="under load"):
        finger.tare()


def test_a_live_finger_remembers_a_loaded_reference_until_it_is_tared():
    def read(contact, count):
        return [finger(Picture(to_jpeg(gel.render(contact)), "jpeg")) for _ in range(count)][-1]

    gel, finger = GelSimulator(PLAIN), LiveFinger(None)
    read(ball(), 10)
    read(None, 3)
    assert (read(ball(), 1), finger.problem) == (None, LOADED_REFERENCE)
    read(None, 10)
    finger.tare()
    assert read(ball(), 1).contact.any()


def test_a_press_that_the_network_misses_is_not_taken_for_zero():
    free = to_gray(seen(GelSimulator(PLAIN)))
    # Where the lamps' shading cancels, a dent is only a brighter patch.
    patch = cv2.GaussianBlur(cv2.circle(np.zeros(free.shape), (320, 180), 60, 1, -1), (0, 0), 25)
    convert = open_converter(PLAIN, free)
    reading = convert(cv2.convertScaleAbs(free * (1 + 0.3 * patch)))
    assert reading.contact[22, 40] or reading.problem == DOUBTFUL_DENT
    at_rest = convert(drifted(free))
    assert at_rest.valid
    assert not at_rest.force.any()


def rough_reading(reference, frame):
    reference, frame = map(Rectifier(None, reference, 2).rgb, (reference, frame))
    return RoughReader(reference, np.ones((45, 80), bool))(frame, np.ones(3, np.float32))


def test_the_rough_reading_of_a_ball_is_of_the_right_size():
    gel, truth = GelSimulator(PLAIN), ball()
    dent = rough_reading(seen(gel), seen(gel, truth))
    newtons = gel.gel.youngs_modulus_pa * cell_area_m2(gel.gel, gel.shape) * dent.pressure.sum()
    assert 1 / 3 < newtons / truth.force[..., 2].sum() < 3
    assert (dent.pressure > 0)[truth.mask].all()


@pytest.mark.parametrize("profile", [PLAIN, DOTTED], ids=["plain", "dots"])
def test_drift_noise_and_stains_give_no_rough_reading(profile):
    gel = GelSimulator(profile)
    stain = cv2.GaussianBlur(cv2.circle(np.zeros((360, 640)), (320, 180), 90, 1, -1), (0, 0), 50)
    stained = cv2.convertScaleAbs(seen(gel) * (1 + stain[..., None] * (0.1, -0.05, 0)))
    for frame in (drifted(seen(gel)), seen(gel, noise_levels=12), stained):
        assert rough_reading(seen(gel), frame) is None


@pytest.mark.parametrize(("gain", "power"), [(1, 0.8), (1, 1.25), (1.3, 1)])
def test_a_real_camera_that_clips_or_bends_its_tone_gives_no_force(real, gain, power):
    reference, press = (rgb(real / f"gelslim_ball/{name}.jpg") for name in ("ref", "sample_20"))
    convert = open_converter(None, reference)
    free, pressed = (
        convert(cv2.convertScaleAbs((image / 255) ** power, alpha=255 * gain))
        for image in (reference, press)
    )
    assert free.valid
    assert not free.force.any()
    assert pressed.contact.any()


def test_the_faint_middles_of_real_dots_are_not_taken_for_the_dots(real):
    frames, decode = clip(real / "mini_dots_grasps/wooden_statue_1_slip.avi"), PictureDecoder()
    jpegs = (
        cv2.imencode(".jpg", frames[at][..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 90])[1]
        for at in (0, 60)
    )
    reference, press = (to_rgb(decode(Picture(jpeg.tobytes(), "jpeg"))) for jpeg in jpegs)
    assert open_converter(None, reference)(press).force[..., :2].any()


def test_the_gel_between_two_distant_rough_dents_is_free():
    free = seen(GelSimulator(PLAIN))
    sides = np.zeros((360, 640))
    for x, y in ((80, 80), (560, 280)):
        sides[y - 16 : y + 16, x - 16 : x], sides[y - 16 : y + 16, x : x + 16] = 0.15, -0.15
    dent = rough_reading(free, cv2.convertScaleAbs(free * (1 + sides[..., None])))
    assert dent.pressure[[10, 35], [10, 70]].all()
    assert not dent.pressure[:, 20:60].any()


def test_a_real_soft_ball_gives_a_steady_force_while_it_is_held(real):
    frames, force_n = real_presses.wedge_forces(real, "green_ball_softer_1")
    readings = open_converter(None, frames[0]).many(frames)
    pressure = np.array([reading.force[..., 2] for reading in readings])[force_n > 23]
    held = pressure.sum((1, 2))
    assert held.min() > 0.5 * held.max()
    # The light changes only around the ball, and its middle is in contact too.
    assert pressure[:, 26, 30].all()


@pytest.mark.parametrize("name", ["cheese_tube_1_slip", "usb_hub_1_slip", "wooden_statue_1_slip"])
def test_a_real_dim_first_frame_leaves_no_force_on_the_free_gel(real, name):
    path = real / f"mini_dots_grasps/{name}.avi"
    first, *_, last = clip(path)
    for convert in (open_converter(None, first), open_for(None, Frames(path), False)):
        reading = convert(last)
        assert reading.valid
        assert not reading.force.any()


def test_dark_dots_in_grey_are_not_read_as_dots_alone_if_they_show_shading():
    def read(drawn, profile=None):
        gel = GelSimulator(NOMINAL.model_copy(update={"kind": drawn}))
        return open_converter(profile, to_gray(seen(gel)))(to_gray(seen(gel, ball())))

    assert read("shaded_dots").problem == SHADED_IN_GREY
    assert read("shaded_dots", DOTTED).contact.any()
    assert read("dots").contact.any()


def test_real_bright_pins_in_a_white_housing_are_read_in_grey(real):
    frames = [to_gray(frame) for frame in clip(real / "tactip/east.avi")[::20]]
    assert all(reading.valid for reading in open_converter(None, frames[0]).many(frames))


def test_real_presses_of_a_shaded_gel_with_dots_are_invalid_in_grey(real):
    balls = real_presses.mini_balls(real).in_grey()
    assert not any(it.valid for it in open_converter(None, balls.reference).many(balls.frames))


def test_a_real_loaded_reference_never_reads_as_a_valid_frame(real):
    balls = real_presses.digit_balls(real)
    problems = {open_converter(None, frame)(balls.reference).problem for frame in balls.frames}
    assert problems <= {LOADED_REFERENCE, DOUBTFUL_DENT}


@pytest.mark.parametrize("presses", [real_presses.digit_balls, real_presses.mini_balls])
def test_a_real_loaded_reference_is_noticed_beside_another_press(real, presses):
    first, *later = presses(real).frames
    problems = [reading.problem for reading in open_converter(None, first).many(later)]
    assert problems.count(LOADED_REFERENCE) > 0.8 * len(later)


def test_real_foam_is_seen(real):
    frames, force_n = real_presses.wedge_forces(real, "foam_brick_1")
    readings = open_converter(None, frames[0]).many(frames)
    touching = np.array([reading.contact.any() for reading in readings])
    assert touching[force_n > 8].all()
    assert not touching[force_n < 0.5].any()


def test_real_faint_presses_are_seen(real):
    readings, force_n = real_presses.allsight_readings(real)
    areas = np.array([reading.contact.mean() for reading in readings])
    assert areas[force_n > 2].all()
    assert areas.max() < 0.03
    assert not areas[force_n < 0.1].any()


@pytest.mark.parametrize("load", [real_presses.mini_balls, real_presses.digit_balls])
def test_real_contacts_lie_on_their_circles(real, load):
    assert load(real).median_iou() > 0.75


def test_real_depth_needs_only_the_scale(real):
    assert np.sqrt(np.mean(real_presses.depth_errors_mm(real) ** 2)) < 0.15


def test_a_real_free_gel_reads_nothing_while_its_colour_creeps(real):
    *frames, reference = map(rgb, sorted(real.glob("mini_plain_rest/*.jpg")))
    convert = open_converter(None, reference)
    for reading in convert.many([*frames, drifted(frames[-1])]):
        assert reading.valid
        assert not reading.force.any()


def test_a_real_mirror_image_is_not_contact(real):
    frames = clip(real / "wedge_force/golf_ball_1.avi")
    contact = np.array([it.contact for it in open_converter(None, frames[0]).many(frames)])
    # The pad ends at 475 px of 640, and its mirror image begins beyond.
    assert contact[..., :59].sum((1, 2)).max() > 200
    assert not contact[..., 59:].any()


@pytest.mark.parametrize(
    ("image", "kind"),
    [
        ("real/mini_dots_ball/reference.jpg", "shaded_dots"),
        ("real/gelslim_ball/ref.jpg", "shaded_dots"),
        ("real/oblique_dots_ball/bg-0.jpg", "shaded_dots"),
        ("real/mini_plain_objects/background.jpg", "shaded"),
        ("real/9dtact_ball/sensor_1/ref.jpg", "shaded"),
        ("real/allsight_force/ref_frame.jpg", "shaded"),
        ("real/fingervision_weights/frames/0.00_0.00_0.00_0.00_0.jpg", "dots"),
        ("unical/Tac3D/0000.png", "dots"),
        ("punyo_bubble/frames/rgb_000.png", "speckle"),
    ],
)
def test_real_kinds_are_told_apart(public_data, image, kind):
    assert open_converter(None, rgb(public_data / "tactile" / image)).kind == kind
