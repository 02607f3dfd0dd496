import numpy as np
import pytest
from scipy.stats import binomtest

from neo_eval.intervals import mean_of, wilson


@pytest.mark.parametrize(("successes", "trials"), [(0, 100), (1, 3), (74, 100), (100, 100)])
def test_wilson_is_scipys(successes, trials):
    expected = binomtest(successes, trials).proportion_ci(method="wilson")
    assert wilson(successes, trials)[1:] == pytest.approx(expected)


@pytest.mark.parametrize("tasks", [1, 12])
@pytest.mark.parametrize(("successes", "trials"), [(0, 100), (1, 1), (1, 1000), (74, 100), (9, 9)])
def test_the_mean_of_equal_rates_has_the_interval_of_their_pool(tasks, successes, trials):
    expected = binomtest(tasks * successes, tasks * trials).proportion_ci(method="wilson")
    assert mean_of([(successes, trials)] * tasks)[1:] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    "percents",
    [
        [74, 86, 23, 92, 3, 22, 26, 18, 13, 96, 93, 3],
        [0.5] * 12,
        [1] * 12,
        [99] * 12,
        [1] * 11 + [100],
        [1, 99] * 6,
    ],
)
def test_the_means_interval_covers_the_truth_95_times_in_100(percents):
    truth = np.array(percents) / 100
    draws = np.random.default_rng(0).binomial(100, truth, (1000, 12)).tolist()
    means = [mean_of([(count, 100) for count in draw]) for draw in draws]
    assert 0.93 < np.mean([mean.low < truth.mean() < mean.high for mean in means]) < 0.98
