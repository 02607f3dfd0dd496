import numpy as np
import pytest

from neo_core.errors import NeoError
from neo_core.sensor import SensorProfile
from neo_force.gel.simulator import to_jpeg
from support.gel import NOMINAL, unit


def test_a_saved_profile_keeps_its_reference(tmp_path):
    profile = NOMINAL.with_reference(to_jpeg(unit().render()))
    profile.save(tmp_path / "gel.yaml")
    loaded = SensorProfile.load(tmp_path / "gel.yaml")
    assert loaded == profile
    assert np.abs(loaded.reference()[..., 1] - unit().render_gray().astype(float)).mean() < 3


def test_weights_are_found_beside_the_profile(tmp_path):
    (tmp_path / "gel.yaml").write_text("name: a\nconverter: {kind: neo, weights: w.onnx}")
    assert SensorProfile.load(tmp_path / "gel.yaml").converter.weights == tmp_path / "w.onnx"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("homography: [[1, 0, 0], [2, 0, 0], [0, 0, 1]]", "homography: has no inverse"),
        ("mask: [[0, 0], [5, 5]]", "mask"),
        ("mask: [[0.1, 0.1], [0.9, 0.1], [0.9, 0.9]]", "mask holds almost none of the image"),
        ("mask: [[700, 0], [900, 0], [900, 360]]", "mask holds almost none of the image"),
        ("reference_jpeg: abcd", "reference_jpeg is damaged"),
        ("gel: {view_m: [0.028, 0.016], thickness_mm: 3}", "thickness_m"),
        (
            "gel: {view_m: [28, 16], thickness_m: 0.003, youngs_modulus_pa: 150000, "
            "camera_distance_m: 0.025}",
            "view_m",
        ),
        (
            "gel: {view_m: [0.028, 0.016], thickness_m: 0.003, youngs_modulus_pa: 0.15, "
            "camera_distance_m: 0.025}",
            "youngs_modulus_pa",
        ),
    ],
)
def test_a_bad_profile_is_refused_with_its_file_and_key(tmp_path, text, cause):
    (tmp_path / "gel.yaml").write_text(f"name: a\n{text}")
    with pytest.raises(NeoError, match=rf"gel\.yaml: .*{cause}"):
        SensorProfile.load(tmp_path / "gel.yaml")


def test_a_no_break_space_from_a_web_page_is_named(tmp_path):
    (tmp_path / "gel.yaml").write_text("name:\N{NO-BREAK SPACE}a\nsimulated: true\n")
    with pytest.raises(NeoError, match="no-break spaces"):
        SensorProfile.load(tmp_path / "gel.yaml")
