"""Small takes that can be told apart, and what a dataset holds, for tests of edits."""

import json

import pyarrow.parquet as pq
import pytest

from neo_data.layout import Layout
from support.bags import Recording, make_rig
from support.converted import digests, neo

RIG = make_rig({"tactile_left": None, "tactile_right": None})


def take(folder, seed, task=None):
    """Its length tells its seed: 6 + seed rows."""
    recording = Recording(RIG, (6 + seed) / 30, seed=seed, task=task or f"task {seed // 2}")
    return recording.write(folder / f"take_{seed}")


def dataset_of(bags, out):
    status, result = neo("convert", *bags, "--out", out, "--no-force", "--jobs", 1)
    assert status == 0, result
    return out


def records(root):
    count = json.loads(Layout(root).info.read_text())["total_episodes"]
    return [json.loads(Layout(root).record(index).read_text()) for index in range(count)]


def seeds(root):
    return [int(record["source"]["path"].rpartition("_")[2]) for record in records(root)]


def assert_same(root, other, but=("neo/deleted.json",)):
    """The same bytes, bar statistics, whose last digits depend on the order of summing."""

    def exact(folder):
        left_out = (*but, "meta/episodes", "meta/stats")
        return {name: it for name, it in digests(folder).items() if not name.startswith(left_out)}

    def numbers(folder):
        stats = json.loads(Layout(folder).stats.read_text())
        flat = {f"{key}/{name}": it for key in stats for name, it in stats[key].items()}
        return [flat, *pq.read_table(folder / "meta/episodes").to_pylist()]

    assert exact(root) == exact(other)
    for ours, theirs in zip(numbers(root), numbers(other), strict=True):
        assert ours.keys() == theirs.keys()
        for key in [key for key in ours if ours[key] != theirs[key]]:
            assert ours[key] == pytest.approx(theirs[key], rel=1e-9, abs=1e-9), key
