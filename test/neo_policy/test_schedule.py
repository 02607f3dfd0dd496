"""Anchoring, expiry and seams, against motions whose truth is known."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from neo_core.errors import NeoError
from neo_policy.schedule import Schedule

START_NS = 1_800_000_000_123_456_789


def ns(rows):
    return START_NS + round(rows * 1e9 / 30)


def row(x=0.0, yaw_deg=0.0, width=0.04):
    turn = Rotation.from_euler("z", yaw_deg, degrees=True).as_matrix()
    return [x, 0, 0, *turn[:, 0], *turn[:, 1], width]


def yaw_deg(action):
    return np.degrees(np.arctan2(action[4], action[3]))


def test_steps_keep_their_observations_time_and_expired_ones_are_dropped():
    schedule, chunk = Schedule(1, poses=True), [row(0.01 * k) for k in range(16)]
    assert schedule.at(ns(0)) is None
    assert schedule.add(ns(0), chunk, ns(9))
    for k in range(9, 16):
        np.testing.assert_allclose(schedule.at(ns(k)), chunk[k], atol=1e-12)
    assert schedule.at(ns(10.25))[0] == pytest.approx(0.1025)
    assert schedule.at(ns(3))[0] == pytest.approx(0.09)
    assert schedule.at(ns(15.9))[0] == pytest.approx(0.15)
    assert schedule.at(ns(16)) is None
    assert not schedule.add(ns(4), [row(5)] * 16, ns(20))
    assert schedule.latest(ns(20))[0] == pytest.approx(0.15)


def test_chunks_that_agree_are_played_unchanged():
    schedule = Schedule(2, poses=True)

    def truth(k):
        return row(0.002 * k, 3 * k, 0.04 - 1e-4 * k) + row(-0.001 * k, -k)

    for k in range(0, 80, 4):
        schedule.add(ns(k), [truth(k + j) for j in range(16)], ns(k + 2.4))
        for time in k + 2.4 + np.arange(4):
            np.testing.assert_allclose(schedule.at(ns(time)), truth(time), atol=1e-7)


@pytest.mark.parametrize("pull_rad", [0.02, 0.07])
def test_a_lagging_arms_ramp_is_not_pulled_back_at_seams(pull_rad):
    """Each chunk starts `pull_rad` behind what was sent at its time, and comes 200 ms late."""
    schedule, sent = Schedule(1, poses=False, standing=[0, 0.04]), [0.0] * 6
    for k in range(6, 120):
        if k % 6 == 0:
            ramp = sent[k - 6] - pull_rad + 0.02 * np.arange(30)
            schedule.add(ns(k - 6), np.column_stack([ramp, [0.04] * 30]), ns(k))
        sent.append(schedule.at(ns(k))[0])
    steps = np.diff(sent[30:])
    assert steps.min() > 0
    assert abs(steps - 0.02).max() < 0.5 * pull_rad


def test_a_seam_turns_the_short_way_and_stays_a_rotation():
    schedule = Schedule(1, poses=True, standing=row(0, 179))
    schedule.add(ns(0), [row(0.01, -179)] * 16, ns(0))
    actions = np.array([schedule.at(ns(k / 2)) for k in range(30)])
    yaws = np.array([yaw_deg(action) for action in actions]) % 360
    assert 179 < yaws[0] < 179.5
    assert (np.diff(yaws) > -1e-9).all()
    assert yaws[-1] == pytest.approx(181)
    np.testing.assert_allclose((yaws - 179) / 2, actions[:, 0] / 0.01, atol=1e-6)
    np.testing.assert_allclose(np.linalg.norm(actions[:, 3:6], axis=1), 1)


def test_the_width_is_faded_in_at_its_own_pace_and_never_past_either_plan():
    schedule = Schedule(1, poses=True, standing=row(0, width=0.037))
    schedule.add(ns(0), [row(0.1, width=0.0361)] * 30, ns(0))
    actions = np.array([schedule.at(ns(k)) for k in range(30)])
    np.testing.assert_allclose(actions[:3, 9], [0.03655, 0.0361, 0.0361])
    assert np.diff(actions[:, 0], prepend=0).max() < 0.007
    assert actions[-1, 0] == pytest.approx(0.1)


def test_after_a_pause_the_plan_goes_on_from_where_it_stood():
    schedule = Schedule(1, poses=True)
    schedule.add(ns(0), [row(0.003 * k) for k in range(8)], ns(0))
    schedule.add(ns(6), [row(0.003 * k) for k in range(6, 30)], ns(14))
    assert 0.021 < schedule.at(ns(14))[0] < 0.025


@pytest.mark.parametrize(
    ("action", "words"), [(row(np.nan), "NaN"), ([0.0] * 10, "no rotation"), (row(1e9), "million")]
)
def test_an_impossible_chunk_changes_nothing(action, words):
    schedule = Schedule(1, poses=True)
    schedule.add(ns(0), [row(0.5)] * 4, ns(0))
    with pytest.raises(NeoError, match=words):
        schedule.add(ns(0), [row(), action], ns(0))
    assert schedule.at(ns(1))[0] == 0.5
