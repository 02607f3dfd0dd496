"""Calibrating gels that are shaded, or that the elastic model does not fit, and reading them."""

import io
import json
import shutil
import sys
from contextlib import redirect_stdout
from functools import partial

import cv2
import numpy as np
import pytest

from neo_arms.bridge import Bridge
from neo_bringup.cli import main
from neo_core.errors import NeoError
from neo_core.images.decoding import Picture, to_rgb
from neo_core.images.frames import Frames
from neo_core.rigs.rig import Rig
from neo_core.sensor import SensorProfile
from neo_force.calibration.clips import FrameObserver
from neo_force.calibration.guide import weigh_live
from neo_force.converter import open_converter
from neo_force.live import LiveFinger
from neo_force.scale import Scale
from support.gel_presses import ball_presses, save, weights
from support.odd_gels import VIEW, FloatingPad, GlowingRim, save_clip, simulator
from support.real_presses import WEDGE, drifted

pytestmark = pytest.mark.slow


def neo(*words):
    with redirect_stdout(printed := io.StringIO()):
        main([str(word) for word in words])
    return printed.getvalue()


def calibrate(out, *options):
    return json.loads(neo("calibrate", "gel", *options, "--out", out, "--json"))


def squeeze_n(peak_n, frames=24):
    return np.concatenate([[0, 0], peak_n * np.sin(np.linspace(0, np.pi, frames)), [0, 0, 0]])


def film(folder, forces_n, logged_n=None):
    logged_n = forces_n if logged_n is None else logged_n
    return save_clip(folder, map(GlowingRim(), forces_n), "force", logged_n)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rim")
    peaks_n = {"foam_1": 12, "foam_2": 20, "sponge_1": 16, "cloth": 18}
    return [film(folder / name, squeeze_n(peak_n)) for name, peak_n in peaks_n.items()]


@pytest.fixture(scope="module")
def rim(clips):
    result = calibrate(out := clips[0].parent / "rim.yaml", "--images", *clips, *VIEW)
    return result, SensorProfile.load(out)


@pytest.fixture(scope="module")
def pad_loads_n():
    loads_n = np.random.default_rng(1).uniform((-2, -2, 4), (2, 2, 12), (16, 3))
    return np.vstack([np.zeros(3), loads_n])


def test_whole_objects_are_held_out(rim):
    result, profile = rim
    assert (result["model"], result["held_out"], result["presses"]) == ("response", "objects", 4)
    assert set(result["held_out_error_by_object"]) == {"cloth", "foam", "sponge"}
    assert result["held_out_error"] < 0.1 < result["mean_force_error"]
    assert (profile.kind, profile.gel, profile.calibrated) == ("shaded", None, True)


def test_a_load_with_no_seen_contact_is_read_in_newtons_and_lies_on_the_pad(rim):
    sensor = GlowingRim()
    converter = open_converter(rim[1], sensor(0))
    assert (converter.unit, converter.measures_shear) == ("N", False)
    for force_n, exposure in [(7, 1), (14, 1), (14, 0.8)]:
        reading = converter(sensor(force_n, exposure))
        assert reading.force.sum((0, 1)) == pytest.approx((0, 0, force_n), rel=0.12)
        np.testing.assert_array_equal(reading.contact, reading.force[..., 2] > 0)
        assert reading.contact[20:40, 30:50].all()
        assert not reading.contact[~reading.tracked].any()


def test_a_free_gel_reads_exactly_zero_through_exposure_and_drift(rim):
    sensor = GlowingRim()
    converter = open_converter(rim[1], sensor(0))
    for image in (sensor(0), sensor(0, 0.8), sensor(0, 1.1), drifted(sensor(0))):
        reading = converter(image)
        assert reading.valid
        assert not reading.force.any()
        assert not reading.contact.any()


def test_a_live_finger_and_a_file_give_the_same_newtons(rim, tmp_path):
    clip = film(tmp_path / "clip", np.concatenate([np.zeros(10), squeeze_n(15, 8)]))
    for file in clip.glob("*.png"):
        cv2.imwrite(file.with_suffix(".jpg"), cv2.imread(file))
        file.unlink()
    rim[1].save(tmp_path / "rim.yaml")
    options = "--sensor", tmp_path / "rim.yaml", "--reference", clip / "009.jpg"
    neo("force", clip, *options, "--out", tmp_path / "fields.npz")
    stored, finger = np.load(tmp_path / "fields.npz"), LiveFinger(rim[1])
    live = [finger(Picture(file.read_bytes(), "jpeg")) for file in sorted(clip.glob("*.jpg"))]
    assert stored["unit"] == "N"
    assert stored["force"].sum((1, 2, 3)).max() == pytest.approx(15, rel=0.12)
    np.testing.assert_array_equal([reading.force for reading in live[10:]], stored["force"][10:])


def test_pictures_and_the_gripper_take_a_response_for_a_calibration(rim):
    field = np.zeros((60, 80, 3), np.float32)
    field[:, -1, 2] = 1 / 60
    wrench, words = Scale.of(rim[1], (60, 80)).net(field)
    assert wrench[4] == pytest.approx(-0.01, rel=0.02)
    assert words.startswith("1.00 N")
    data = Rig.load("fr3").dump()
    data["hands"]["left"]["tactile_left"]["sensor"] = rim[1].dump()
    assert Bridge(Rig.parse(data, "the rig"), "left").grip.has_force_sensing


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"converter": "neo-shading-1-0123456789ab"}, "fitted to the converter neo-shading-1-0123"),
        ({"revision": 0}, "another version"),
        ({"pressure": {"light_2": (1.0, 2.0)}}, "'light_2' that do not suit"),
        ({"pressure": {"flow": (1.0,) * 96}}, "'flow' that do not suit"),
    ],
)
def test_a_response_that_was_fitted_to_something_else_is_refused(rim, changes, message):
    profile = rim[1].model_copy(update={"response": rim[1].response.model_copy(update=changes)})
    with pytest.raises(NeoError, match=message):
        open_converter(profile, GlowingRim()(0))


def test_a_response_needs_its_kind_and_no_gel_beside_it(rim):
    data = rim[1].dump()
    with pytest.raises(NeoError, match="needs the `kind`"):
        SensorProfile.parse(data | {"kind": None}, "f.yaml")
    with pytest.raises(NeoError, match="two calibrations"):
        SensorProfile.parse(data | {"gel": data["response"]["similar_gel"]}, "f.yaml")


def test_an_object_that_reads_differently_shows_in_the_error(clips, tmp_path):
    odd = film(tmp_path / "brick", squeeze_n(10), logged_n=squeeze_n(20))
    result = calibrate(tmp_path / "f.yaml", "--images", *clips, odd, *VIEW)
    assert result["held_out_error_by_object"]["brick"] == pytest.approx(0.5, abs=0.06)
    assert result["out"] is None


def test_with_one_press_it_says_that_it_cannot_know(clips, tmp_path):
    said = neo("calibrate", "gel", "--images", clips[0], *VIEW, "--out", tmp_path / "f.yaml")
    assert "cannot be known" in said
    assert "%" not in said
    assert SensorProfile.load(tmp_path / "f.yaml").calibration["held_out_error"] is None


def test_one_film_is_cut_into_its_presses_and_its_late_gauge_is_aligned(tmp_path):
    forces_n = np.concatenate([squeeze_n(peak_n) for peak_n in (10, 20, 15)])
    clip = film(tmp_path / "film", forces_n, logged_n=np.roll(forces_n, 2) + 3)
    result = calibrate(tmp_path / "f.yaml", "--images", clip, *VIEW)
    assert (result["held_out"], result["presses"]) == ("presses", 3)
    assert result["gauge_delays_frames"] == [2]
    assert result["largest_force_n"] == pytest.approx(20, abs=0.1)
    assert result["held_out_error"] < 0.1


def test_a_mistyped_force_is_named_and_does_not_bend_the_response(clips, tmp_path):
    typed_n = squeeze_n(14)
    typed_n[12] *= 10
    typo = film(tmp_path / "typo", squeeze_n(14), typed_n)
    result = calibrate(tmp_path / "f.yaml", "--images", *clips, typo, *VIEW, "--max-error", 999)
    assert result["suspects"][0] == "typo/012.png"
    sensor = GlowingRim()
    reading = open_converter(SensorProfile.load(result["out"]), sensor(0))(sensor(14))
    assert reading.force.sum() == pytest.approx(14, rel=0.1)


def test_a_response_from_a_log_in_another_unit_is_refused(tmp_path):
    clip = film(tmp_path / "clip", squeeze_n(15), logged_n=squeeze_n(15_000))
    assert "the log's unit" in calibrate(tmp_path / "f.yaml", "--images", clip, *VIEW)["error"]


def test_clips_that_do_not_go_together_are_named(clips, tmp_path):
    def error(*options):
        return calibrate(tmp_path / "f.yaml", *VIEW, "--images", *options)["error"]

    assert "a clip twice" in error(clips[0], clips[0])
    assert "1 --log for 2 --images" in error(*clips[:2], "--log", clips[0] / "weights.csv")
    assert "1 --objects for 2 --images" in error(*clips[:2], "--objects", "foam")
    log = shutil.copytree(clips[0], other := tmp_path / "other") / "weights.csv"
    log.write_text("\n".join(["fx,fy,fz", *(f"0,0,{force_n}" for force_n in squeeze_n(12))]))
    assert "give logs of one gauge" in error(clips[1], other)
    log.unlink()
    assert "no such log" in error(clips[1], other)


def test_a_log_may_name_each_rows_object_and_reference(tmp_path):
    sensor, images, rows = GlowingRim(), [], []
    for name, tint in (("Foam", 1), ("sponge", np.linspace(0.6, 1, 320)[:, None])):
        reference = f"{len(images):03}.png"
        images += [(sensor(force_n) * tint).astype(np.uint8) for force_n in squeeze_n(15)]
        cells = [name] * 10 + [f"{name.upper()}."] * 5 + [""] * 14
        rows += [(*pair, reference) for pair in zip(squeeze_n(15), cells, strict=True)]
    clip = save_clip(tmp_path / "clip", images, "force,object,reference", rows)
    result = calibrate(tmp_path / "f.yaml", "--images", clip, *VIEW)
    assert set(result["held_out_error_by_object"]) == {"foam", "sponge"}
    assert result["held_out_error"] < 0.1


def test_a_pad_that_moves_as_a_whole_is_read_in_three_axes(pad_loads_n, tmp_path):
    sensor = FloatingPad()
    images = [sensor(*load_n) for load_n in pad_loads_n]
    clip = save_clip(tmp_path / "clip", images, "fx,fy,fz", pad_loads_n * (1, -1, 1))
    result = calibrate(tmp_path / "f.yaml", "--images", clip, *VIEW, "--finger-frame")
    assert (result["model"], result["kind"], result["shear"]) == ("response", "dots", "gauge")
    assert max(result["held_out_error_by_axis"].values()) < 0.15
    converter = open_converter(SensorProfile.load(result["out"]), sensor(0, 0, 0))
    assert not converter(sensor(0, 0, 0)).force.any()
    net_n = converter(sensor(1.5, -1, 9)).force.sum((0, 1))
    assert net_n == pytest.approx((1.5, -1, 9), abs=0.3)


def test_shear_that_no_gauge_and_no_model_gives_is_not_measured(pad_loads_n, tmp_path):
    sensor = FloatingPad()
    images = [sensor(*load_n) for load_n in pad_loads_n]
    clip = save_clip(tmp_path / "clip", images, "fz", pad_loads_n[:, 2])
    result = calibrate(tmp_path / "f.yaml", "--images", clip, *VIEW)
    converter = open_converter(SensorProfile.load(result["out"]), sensor(0, 0, 0))
    assert (result["shear"], converter.measures_shear) == ("none", False)
    force = converter(sensor(1.5, -1, 9)).force
    assert not force[..., :2].any()
    assert force.sum() == pytest.approx(9, rel=0.05)


@pytest.mark.parametrize(("kind", "shear"), [("shaded", "none"), ("shaded_dots", "model")])
def test_a_ball_on_a_scale_calibrates_a_shaded_gel(kind, shear, tmp_path):
    gel = simulator(kind, youngs_modulus_pa=400e3)
    forces_n = save(ball_presses(gel, radius_m=0.004), folder := tmp_path / "presses")
    (folder / "weights.csv").write_text("\n".join(weights(forces_n)))
    result = calibrate(tmp_path / "f.yaml", "--images", folder, *VIEW)
    assert (result["kind"], result["shear"]) == (kind, shear)
    profile = SensorProfile.load(result["out"])
    assert np.ptp(profile.reference(), axis=2).max() > 30
    save_to = tmp_path / "unseen"
    unseen_n = save(ball_presses(gel, 8, seed=5, radius_m=0.004), save_to)[:, 2]
    neo("force", save_to, "--sensor", result["out"], "--out", tmp_path / "fields.npz")
    read_n = np.load(tmp_path / "fields.npz")["force"][..., 2].sum((1, 2))
    assert np.linalg.norm(read_n - unseen_n) < 0.15 * np.linalg.norm(unseen_n)


def test_the_guide_keeps_colour_and_takes_a_load_with_no_seen_contact(tmp_path, monkeypatch):
    sensor = GlowingRim()
    rest, pressed = sensor(0), sensor(10)
    monkeypatch.setattr(sys, "stdin", io.StringIO("\n900\n1000\n"))
    grab = partial(next, iter([rest, sensor(0), pressed]))
    log = weigh_live(grab, partial(FrameObserver, None), tmp_path / "kept", 1)
    assert log.read_text().split()[-1] == "001.png,1000.0"
    np.testing.assert_array_equal(cv2.imread(log.parent / "001.png")[..., ::-1], pressed)


def test_a_real_wedge_on_objects_that_were_left_out_and_through_drift(public_data, tmp_path):
    videos = sorted((public_data / "tactile" / "real" / "wedge_force").glob("*.avi"))
    result = calibrate(tmp_path / "f.yaml", "--images", *videos, *WEDGE)
    assert (result["presses"], result["objects"]) == (7, 5)
    assert result["held_out_error"] < 0.15
    foam = [to_rgb(frame) for frame in Frames(videos[2]).decoded()]
    converter = open_converter(SensorProfile.load(result["out"]), foam[-1])
    assert converter(foam[35]).force.sum() == pytest.approx(18.4, rel=0.15)
    steady_n = converter(foam[35]).force.sum()
    assert not converter(drifted(foam[-2])).force.any()
    assert converter(drifted(foam[35])).force.sum() == pytest.approx(steady_n, rel=0.1)
    assert not converter(foam[-2]).force.any()


def test_a_real_fingervision_on_loads_that_were_left_out(public_data, tmp_path):
    folder = public_data / "tactile" / "real" / "fingervision_weights"
    header, *rows = (folder / "force.csv").read_text().split()
    lines = [f"{header},object", *(f"{row},{row.split('_')[0]} g" for row in rows)]
    (log := tmp_path / "log.csv").write_text("\n".join(lines))
    options = "--log", log, "--view-mm", 40, 30, "--finger-frame"
    result = calibrate(tmp_path / "f.yaml", "--images", folder / "frames", *options)
    assert result["objects"] == 6
    assert max(result["held_out_error_by_axis"].values()) < 0.2
