"""What a policy reads of a gel's images, against patterns that are moved by a known amount."""

import numpy as np
import pytest
import torch
from scipy import ndimage

from neo_learn.policy.gels import changes


def speckles(seed):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(72, 128)), 2)
    return np.repeat(128 + 30 * noise[..., None] / noise.std(), 3, -1)


def mean_changes(before, now):
    pair = torch.from_numpy(np.stack([before, now]).round().clip(0, 255).astype(np.uint8))
    return changes(pair[None])[0].float().mean((1, 2)).numpy()


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("shift_px", [(0.4, 0), (0, -0.4), (-0.2, 0.2)])
def test_any_pattern_shows_which_way_it_moved_and_about_how_far(seed, shift_px):
    gel = speckles(seed)
    found = mean_changes(gel, ndimage.shift(gel, (*shift_px, 0), mode="nearest"))
    # A unit is half a pixel. This pattern's mean squared slope is 225, to which 25 is added.
    assert found[3:] / 2 == pytest.approx(225 / 250 * np.array(shift_px), abs=0.05)
    assert found[:3] == pytest.approx(0, abs=0.02)


def test_a_shaded_gel_keeps_its_colours_apart():
    gel = np.full((72, 128, 3), 100)
    assert mean_changes(gel, gel + np.array([8, 0, -16])) == pytest.approx([1, 0, -2, 0, 0])
