import itertools

import numpy as np
import pytest
from scipy import stats

from bayescrime.prediction import scores


def test_ranking_scores_on_a_worked_example():
    expected, observed = [4, 3, 2, 1], [2, 0, 5, 3]
    assert scores.hit_rate(expected, observed, [0.25, 0.5, 0.625, 1]) == pytest.approx([0.2, 0.2, 0.45, 1])
    assert scores.pai(expected, observed, 0.25) == pytest.approx(0.8)
    assert scores.pei(expected, observed, 0.5) == pytest.approx(2 / 8)


def test_places_are_ranked_by_density_and_charged_by_area():
    assert scores.hit_rate([3, 2], [1, 3], 0.2, area=[4, 1]) == pytest.approx(0.75)


def test_ties_score_the_average_over_every_way_of_breaking_them():
    expected, observed = np.array([2, 1, 1, 1, 0]), np.array([1, 5, 0, 2, 1])
    broken = [observed[[0, *order][:3]].sum() / 9 for order in itertools.permutations([1, 2, 3])]
    assert scores.hit_rate(expected, observed, 0.6) == pytest.approx(np.mean(broken))


@pytest.mark.parametrize("seed", range(5))
def test_a_flat_map_scores_nothing_and_order_changes_nothing(seed):
    rng = np.random.default_rng(seed)
    area, observed, expected = rng.uniform(0.1, 1, 200), rng.poisson(1, 200), rng.poisson(2, 200) + 1
    assert scores.surveillance_curve(3 * area, observed, area) == pytest.approx(scores.CURVE_SHARES)
    assert scores.curve_area(scores.CURVE_SHARES) == pytest.approx(0.5)
    assert scores.log_score(3 * area, observed, area) == pytest.approx(0, abs=1e-12)
    order = rng.permutation(200)
    assert scores.pai(expected[order], observed[order], 0.1) == pytest.approx(scores.pai(expected, observed, 0.1))
    assert scores.pei(expected, observed, 0.1, area) <= 1


def test_peak_gain_gives_its_height_and_place():
    perfect = scores.surveillance_curve([1, 0, 0, 0], [9, 0, 0, 0])
    assert scores.peak_gain(perfect, scores.CURVE_SHARES) == pytest.approx((0.75, 0.25))


def test_log_score_by_hand_and_at_its_edges():
    assert scores.log_score([3, 1], [2, 1]) == pytest.approx((2 * np.log(1.5) + np.log(0.5)) / 3)
    assert scores.log_score([1, 0], [1, 1]) == -np.inf
    assert np.isnan(scores.log_score([1, 2], [0, 0]))


def test_count_log_score_of_gamma_draws_is_the_negative_binomial():
    means, observed = np.array([0.01, 0.5, 4, 4, 2000, 2000]), np.array([0, 2, 0, 7, 1900, 2600])
    draws = stats.gamma.ppf((np.arange(20_000)[:, None] + 0.5) / 20_000, 3, scale=means / 3)
    exact = stats.nbinom.logpmf(observed, 3, 3 / (3 + means))
    assert scores.count_log_score(draws, observed) == pytest.approx(exact, abs=2e-3)
    assert scores.count_log_score([[2000.0]], [0]) == pytest.approx([-2000])


def test_crps_matches_the_sum_over_the_distribution_even_with_few_draws():
    k = np.arange(60)
    exact = ((stats.poisson.cdf(k, 6) - (k >= 9)) ** 2).sum()
    samples = np.random.default_rng(0).poisson(6, (4, 50_000))
    assert scores.crps(samples, np.full(50_000, 9)).mean() == pytest.approx(exact, rel=0.01)


def test_pit_is_uniform_for_tiny_counts_and_exposes_overconfidence():
    rng = np.random.default_rng(0)
    pit = scores.randomised_pit(rng.poisson(0.3, (50, 8000)), rng.poisson(0.3, 8000), rng)
    assert stats.kstest(pit, "uniform").pvalue > 0.001
    assert scores.covered(pit).mean() == pytest.approx(0.95, abs=0.01)
    wandering = rng.poisson(rng.gamma(4, 10, 2000))
    assert scores.covered(scores.randomised_pit(rng.poisson(40, (200, 2000)), wandering, rng)).mean() < 0.6
