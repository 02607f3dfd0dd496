"""`misordered_actions` was converted by release 0.1.0. Never write it again.

It is `take(0, "abcdef", "abcdef")` and `take(1, "cdefab", "bacdef")`, with no force fields.
"""

import json
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from neo_core.errors import NeoError
from neo_data import Dataset
from neo_data.curate.copying import Copy
from neo_data.curate.loading import Loader
from neo_data.curate.survey import curate
from neo_data.layout import Layout
from neo_data.writing import DatasetWriter
from support import bags
from support.converted import columns, digests, neo

FIXTURE, SIDES = Path(__file__).with_name("misordered_actions"), ("left", "right")


def take(seed, *orders):
    hand = {"wrist": {}, "pose": {}, "gripper": {}, "joint_states": {"names": [*"abcdef"]}}
    hands = {
        side: hand | {"command": {"joint_states": {"names": [*order]}}}
        for side, order in zip(SIDES, orders, strict=True)
    }
    recording = bags.Recording(bags.make_rig(hands=hands, embodiment="ur5e"), 0.2, seed=seed)
    for side in SIDES:
        for number, sent in enumerate(recording[f"{side}/command/joint_states"]):
            # Each row holds a command that equals the one which that release interpolated.
            angles = bags.true_joints(-(-number * 3 // 10) / 30 + bags.LEAD_S, 6, side)
            sent.make = partial(bags.joint_state, dict(zip("abcdef", angles, strict=True)))
    return recording


def true_actions():
    time_s, following_s = np.arange(6) / 30, np.minimum(np.arange(1, 7), 5) / 30
    parts = [
        part
        for side in SIDES
        for part in (
            bags.true_joints(time_s + bags.LEAD_S, 6, side),
            bags.true_width(following_s, side),
        )
    ]
    return np.column_stack(parts)


def near(values):
    return pytest.approx(values, abs=1e-4)


def check_files(root, episodes):
    """As another tool reads them."""
    truth = true_actions()
    stored = [columns(path)["action"] for path in sorted(root.glob("data/*/*"))]
    assert np.concatenate(stored) == near(np.tile(truth, (episodes, 1)))
    stats = json.loads(Layout(root).stats.read_text())["action"]
    assert stats["q10"] == near(np.quantile(np.tile(truth, (episodes, 1)), 0.1, axis=0))
    rows = pq.read_table(Layout(root).episode_table(0)).to_pydict()
    assert rows["stats/action/max"] == [near(truth.max(axis=0))] * episodes
    assert [it["action"] for it in Dataset(root).episodes] == [near(truth)] * episodes


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(FIXTURE, tmp_path / "old")


def test_it_reads_in_the_right_order_and_says_how_to_mend_it(old, capsys):
    assert columns(Layout(old).data(1))["action"] != near(true_actions())
    dataset = Dataset(old)
    assert np.array([it["action"] for it in dataset]) == near(np.tile(true_actions(), (2, 1)))
    assert dataset.stats["action"]["mean"] == near(true_actions().mean(axis=0))
    assert capsys.readouterr().err.count(f"neo edit {old} mend") == 1
    assert digests(old) == digests(FIXTURE)


def test_its_export_is_right(tmp_path):
    assert neo("export", FIXTURE, "--out", tmp_path, "--format", "v3-packed")[0] == 0
    check_files(tmp_path, 2)


def test_curation_judges_and_copies_the_right_order(tmp_path):
    report = curate(FIXTURE)
    loader = Loader(report.catalog)
    assert loader.take(1, {}).signals["left/command/joint_states"] == near(true_actions()[:, :6])
    with DatasetWriter(tmp_path / "clean") as writer:
        whole = replace(report.episodes[1], kept=[(0, 6)])
        writer.add(Copy(loader, whole).draft(writer.new_draft_folder()))
    check_files(tmp_path / "clean", 1)


def test_it_grows_and_merges_once_it_is_mended(old, tmp_path):
    convert = ("convert", take(2, "fedcba", "abcdef").write(tmp_path / "2"), "--out", old)
    merge = ("edit", tmp_path / "merged", "merge", old)
    assert f"neo edit {old} mend" in neo(*convert, "--no-force")[1]["bags"][0]["message"]
    assert f"neo edit {old} mend" in neo(*merge)[1]["error"]
    opened = Dataset(old)
    assert [neo("edit", old, "mend")[1]["mended"] for _ in range(2)] == [[1], []]
    check_files(old, 2)
    with pytest.raises(NeoError, match="open it again"):
        opened[-1]
    assert neo(*convert, "--no-force")[0] == neo(*merge)[0] == 0
    check_files(tmp_path / "merged", 3)


def test_an_episode_from_the_bin_does_not_bring_the_old_order_back(old, tmp_path):
    assert neo("edit", old, "delete", 1)[0] == 0
    bag = take(2, "fedcba", "abcdef").write(tmp_path / "2")
    assert neo("convert", bag, "--out", old, "--no-force")[0] == 0
    assert neo("edit", old, "restore")[1]["restored"] == [1]
    check_files(old, 3)


def test_an_episode_that_is_right_stays_so_whatever_its_rig_says(tmp_path):
    bag, out = take(0, "abcdef", "abcdef").write(tmp_path / "take"), tmp_path / "out"
    take(0, "fedcba", "abcdef").rig.save(rig := tmp_path / "rig.yaml")
    assert neo("convert", bag, "--out", out)[0] == 0
    assert neo("convert", bag, "--out", out, "--rig", rig, "--recompute-force")[0] == 0
    check_files(out, 1)
    # As NeoSim records an episode, which has a rig and no bag.
    record = Dataset(out).episode(0).record
    Layout(out).record(0).write_text(json.dumps({key: record[key] for key in ("rig", "task")}))
    assert Dataset(out).episode(0).stored_order == []
