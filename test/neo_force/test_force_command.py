"""`neo force` on image folders and videos."""

import json

import av
import cv2
import numpy as np
import pytest
import yaml

from neo_bringup.cli import main
from neo_data.fields import FieldFile
from neo_data.layout import DatasetLayout
from neo_force.gel.simulator import to_jpeg
from support.foreign import open_neo_data
from support.gel import NOMINAL, ball, net_error, unit

pytestmark = pytest.mark.slow

SHARES = (0, 0.5, 1, 1, 0)


def folder_of(path, shares):
    path.mkdir()
    gel = unit()
    for index, share in enumerate(shares):
        (path / f"{index}.jpg").write_bytes(to_jpeg(gel.render(ball().scaled(share))))
    return path


@pytest.fixture
def frames(tmp_path):
    return folder_of(tmp_path / "frames", SHARES)


def force(source, *options):
    out = source.parent / "out" / "f.npz"
    assert main(["force", *map(str, (source, "--out", out, *options))]) == 0
    with np.load(out) as archive:
        return dict(archive)


def test_a_folder_gives_fields_in_newtons(frames, capsys):
    found = force(frames, "--sensor", "nominal", "--json")
    report = json.loads(capsys.readouterr().out)
    assert (report["valid"], report["with_contact"]) == (5, np.count_nonzero(SHARES))
    assert (found["force"].shape, found["force"].dtype) == ((5, 45, 80, 3), np.float32)
    assert found["unit"] == "N"
    assert found["contact"].any((1, 2)).tolist() == [share > 0 for share in SHARES]
    assert net_error(found["force"][2], ball().force) < 0.1
    np.testing.assert_allclose(
        found["wrench"][2, :3], found["force"][2].sum((0, 1)) * (1, -1, 1), 1e-4
    )
    assert found["centre"][2] == pytest.approx((0.004, 0.002), abs=5e-4)


def test_without_a_profile_nothing_says_newtons(frames, capsys):
    found = force(frames)
    assert found["unit"] == "relative"
    assert "wrench" not in found
    assert "newton" not in capsys.readouterr().out


def test_it_says_when_nothing_vouches_for_the_first_frame(frames, capsys):
    for options in ((), ("--reference", frames / "0.jpg")):
        force(frames, *options)
        assert ("first frame counts as no force" in capsys.readouterr().out) == (not options)


def test_the_scale_alone_gives_metres_but_no_newtons(frames):
    plain, scaled = force(frames), force(frames, "--pixel-mm", 28 / 640)
    assert (plain["length_unit"], scaled["length_unit"]) == ("relative", "m")
    assert (scaled["unit"], "wrench" in scaled) == ("relative", False)
    assert scaled["centre"][2] == pytest.approx((0.004, 0.002), abs=5e-4)
    assert plain["centre"][2] == pytest.approx((4 / 28, 2 / 28), abs=0.02)


def test_a_dataset_takes_the_scale_too(tmp_path):
    image = unit().render()
    root = open_neo_data(tmp_path / "dataset", (2,), (640, 360), lambda *_: image)
    assert main(["force", str(root), "--pixel-mm", "0.05", "--jobs", "1"]) == 0
    layout = DatasetLayout(root)
    stored = FieldFile(layout.force(next(iter(layout.force_units())), 0)).metadata.profile
    assert (stored["pixel_m"], stored["image_px"]) == (pytest.approx(5e-5), [640, 360])


def test_a_speckled_gel_gives_shear_and_no_depth(frames):
    found = force(frames)
    assert (found["kind"], found["measures_shear"], "depth" in found) == ("speckle", True, False)
    assert 0 < found["slip"][2] <= 1


def test_taxels_that_read_only_pressure_give_no_slip(tmp_path):
    layout = "{name: skin, size_m: [0.02, 0.01], grid: [2, 4], channels: [pressure], unit: N}"
    (tmp_path / "skin.yaml").write_text(layout)
    np.save(tmp_path / "log.npy", np.ones((3, 2, 4)))
    found = force(tmp_path / "log.npy", "--taxels", tmp_path / "skin.yaml")
    assert (found["kind"], found["measures_shear"]) == ("taxels", False)
    assert np.isnan([found["slip"], found["torsion"]]).all()


def test_with_no_valid_frame_it_fails_and_writes_nothing(frames, capsys):
    reference = (frames / "0.jpg").rename(frames.parent / "0.jpg")
    for path in frames.iterdir():
        path.write_bytes(path.read_bytes()[:9000])
    out = frames.parent / "f.npz"
    assert main(["force", *map(str, (frames, "--out", out, "--reference", reference))]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert f"{frames}: no valid frame among 4: the image is cut" in line
    assert sorted(frames.parent.iterdir()) == [reference, frames]


def test_a_video_gives_the_same_forces(frames, tmp_path):
    with av.open(tmp_path / "take.mp4", "w") as video:
        stream = video.add_stream("libx264", 30, {"crf": "20"}, width=640, height=360)
        for file in sorted(frames.iterdir()):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(cv2.imread(file), "bgr24")))
        video.mux(stream.encode())
    found = force(tmp_path / "take.mp4", "--sensor", "nominal")
    assert found["valid"].all()
    assert net_error(found["force"][2], ball().force) < 0.1
    assert abs(found["force"][4]).sum() < 0.02


def test_a_cut_image_keeps_its_place_and_is_invalid(frames, capsys):
    (frames / "2.jpg").write_bytes((frames / "2.jpg").read_bytes()[:9000])
    found = force(frames)
    assert found["valid"].tolist() == [True, True, False, True, True]
    assert "1 invalid: the image is cut" in capsys.readouterr().out


def test_frames_that_start_under_load_need_another_reference(tmp_path, capsys):
    frames = folder_of(tmp_path / "frames", (1, 0, 0, 0))
    assert main(["force", str(frames), "--out", str(tmp_path / "f.npz")]) == 1
    assert "under load" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [frames]
    known = tmp_path / "known.yaml"
    known.write_text(yaml.safe_dump(NOMINAL.with_reference((frames / "1.jpg").read_bytes()).dump()))
    for options in (("--reference", frames / "1.jpg", "--sensor", "nominal"), ("--sensor", known)):
        assert net_error(force(frames, *options)["force"][0], ball().force) < 0.1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("frames", "with --out"),
        ("frames --out f.csv", "must name a .npz"),
        ("absent --out f.npz", "absent: no such video"),
        ("frames --out f.npz --reference absent.png", "absent.png: no such"),
        ("frames --out f.npz --sensor nominl", "nominal"),
        ("frames --out f.npz --sensor digit", "is for 240×320 images"),
        ("frames --out f.npz --pixel-mm 0.00006", "give millimetres"),
        ("frames --out f.npz --pixel-mm nan", "give millimetres"),
        ("frames --out f.npz --pixel-mm 0.05 --sensor nominal", "leave out --pixel-mm"),
    ],
)
def test_bad_input_gets_one_line(frames, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(frames.parent)
    assert main(["force", *arguments.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_a_plain_gel_gives_depth_and_no_slip(public_data, tmp_path):
    source = public_data / "tactile/real/mini_plain_objects"
    (frames := tmp_path / "frames").mkdir()
    (frames / "0.jpg").symlink_to(source / "background.jpg")
    (frames / "1.jpg").symlink_to(source / "bead.jpg")
    (frames / "2.jpg").write_bytes(b"")
    found = force(frames, "--sensor", "gelsight_mini")
    assert (found["kind"], found["measures_shear"], found["length_unit"]) == ("shaded", False, "m")
    assert np.isnan([found["slip"], found["torsion"]]).all()
    assert found["depth"].shape == found["contact"].shape == (3, 60, 80)
    free_mm, bead_mm, unread_mm = 1e3 * found["depth"].max((1, 2))
    assert (free_mm < 0.05, 0.1 < bead_mm < 2, unread_mm) == (True, True, 0)


def test_a_real_sensor_is_quiet_at_rest_and_follows_the_logged_force(public_data, tmp_path):
    source = public_data / "tactile/punyo_bubble"
    (tmp_path / "frames").symlink_to(source / "frames")
    rows = [int(file.stem[-3:]) for file in sorted((source / "frames").iterdir())]
    log = np.loadtxt(source / "labels.csv", delimiter=",", skiprows=1)[:, -6:-3]
    logged = np.linalg.norm(log - log[30:56].mean(0), axis=1)[rows]
    found = force(tmp_path / "frames")
    size = np.linalg.norm(found["force"].sum((1, 2)), axis=1)
    assert found["valid"].all()
    assert np.corrcoef(size, logged)[0, 1] > 0.9
    assert size[[not 58 < row < 112 for row in rows]].max() < 0.05 * size.max()
