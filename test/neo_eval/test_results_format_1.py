"""`results_format_1` was written when that format was released. Never write it again.

Two policies had three trials of Socket Plugging, whose milestones score 20, 50, 80 and 100.
"""

import shutil
from pathlib import Path

import pytest

from neo_eval.neoreal import report
from neo_eval.neoreal.ledger import open_ledger
from neo_eval.neoreal.results import read_runs
from neo_eval.neoreal.scores import Scores

FIXTURE = Path(__file__).with_name("results_format_1")


def test_they_give_the_same_scores():
    scores = Scores(read_runs([FIXTURE]).values())
    blind, touch = sorted(
        report.data(scores, scores.differences())["tasks"], key=lambda task: task["policy"]
    )
    assert [(it["ending"], it["score"]) for it in touch["attempts"]] == [
        ("success", 100),
        ("rig_fault", 20),
        ("collision", 50),
        ("success", 100),
    ]
    assert (touch["policy"], touch["trials"], blind["trials"]) == ("touch v1.2", 3, 2)
    assert touch["success"]["value"] == pytest.approx(200 / 3)
    assert touch["score"]["value"] == pytest.approx(250 / 3)
    assert blind["score"]["value"] == pytest.approx(10)


def test_they_resume_with_the_same_starts_and_layouts(tmp_path):
    folder = shutil.copytree(FIXTURE, tmp_path / "results")
    runs = read_runs([folder]).values()
    for run in runs:
        assert all(it.setup == run.task.setup(run.seed, it.trial) for it in run.attempts)
    with open_ledger(folder, run.task, [it.policy for it in runs], run.rig) as ledger:
        assert (ledger.unconfirmed(), ledger.due()) == (None, ("blind", 3))
