from itertools import combinations_with_replacement, product
from math import sqrt

import numpy as np
import pytest
from scipy import stats

from neo_eval.neoreal.stats import bounded_mean, holm, sign_flip_p

Z = stats.norm.ppf(0.975)


@pytest.mark.parametrize("trials", [1, 20])
def test_the_interval_of_a_success_rate_is_scipys_wilson(trials):
    for wins in range(trials + 1):
        truth = stats.binomtest(wins, trials).proportion_ci(method="wilson")
        found = bounded_mean([[100] * wins + [0] * (trials - wins)], 0, 100)
        assert found == pytest.approx(100 * np.array([wins / trials, *truth]), abs=1e-5)


@pytest.mark.parametrize(("wins", "losses"), [(0, 0), (6, 0), (0, 3), (7, 2), (10, 10), (19, 1)])
def test_the_interval_of_paired_successes_ends_where_tangos_statistic_is_1_96(wins, losses):
    def tango(gap, n=20):
        b = -wins - losses + (2 * n - wins + losses) * gap
        lost = (sqrt(b**2 + 8 * n * losses * gap * (1 - gap)) - b) / (4 * n)
        return (wins - losses - n * gap) / sqrt(n * (2 * lost + gap * (1 - gap)))

    _, low, high = bounded_mean([[1] * wins + [-1] * losses + [0] * (20 - wins - losses)], -1, 1)
    assert (tango(low), tango(high)) == pytest.approx((Z, -Z), abs=1e-5)


def test_a_scores_interval_covers_the_truth_over_every_possible_run():
    levels = [0, 50, 70, 100]
    runs = list(combinations_with_replacement(levels, 12))
    _, lows, highs = np.transpose([bounded_mean([run], 0, 100) for run in runs])
    counts = [[run.count(level) for level in levels] for run in runs]
    for chances in ([0.4, 0.25, 0.15, 0.2], [0.9, 0.05, 0.03, 0.02], [0.01, 0.9, 0.01, 0.08]):
        mean, odds = np.dot(chances, levels), stats.multinomial.pmf(counts, 12, chances)
        assert odds[(lows <= mean) & (mean <= highs)].sum() > 0.94


def test_tasks_weigh_the_same_and_a_short_one_widens_their_interval():
    pooled = stats.binomtest(12, 40).proportion_ci(method="wilson")
    assert bounded_mean([[1] * 2 + [0] * 18, [1, 0] * 10], 0, 1) == pytest.approx((0.3, *pooled))
    mean, low, high = bounded_mean([[1] * 2 + [0] * 18, [1, 0]], 0, 1)
    assert (mean, low < pooled.low - 0.05, high > pooled.high + 0.05) == (0.3, True, True)


def test_with_many_trials_the_interval_is_students():
    values = np.random.default_rng(0).choice([0, 20, 50, 80, 100], 5000)
    truth = stats.ttest_1samp(values, 0).confidence_interval()
    assert bounded_mean([values.tolist()], 0, 100)[1:] == pytest.approx(truth, abs=0.01)


def test_the_p_of_successes_is_mcnemars_exact():
    for wins, losses in product([0, 1, 5, 6, 90], [1, 6, 60]):
        truth = stats.binomtest(wins, wins + losses).pvalue
        assert sign_flip_p([100] * wins + [-100] * losses + [0] * 3) == pytest.approx(truth)
    assert sign_flip_p([0] * 20) == 1


def test_the_p_of_scores_is_that_of_trying_every_swap():
    rng, signs = np.random.default_rng(0), np.array(list(product([1, -1], repeat=11)))
    for _ in range(30):
        gaps = rng.choice([15, 40, 70, 100], 11) - rng.choice([0, 15, 40, 71, 100], 11)
        truth = np.mean(abs(signs @ gaps) >= abs(gaps.sum()))
        assert sign_flip_p(gaps.tolist()) == pytest.approx(truth)


def test_holms_p_is_the_worst_bonferroni_p_of_any_family_that_holds_the_test():
    p_values = np.array([0.04, 0.001, 0.6, 0.012, 0.012, 0.45])
    families = [np.flatnonzero(members) for members in product([0, 1], repeat=6)]
    truth = [
        min(1, max(len(family) * p_values[family].min() for family in families if test in family))
        for test in range(6)
    ]
    assert holm(p_values.tolist()) == pytest.approx(truth)
