import numpy as np
import pytest
from scipy import stats

from bayescrime.evaluation.intervals import pooled


def test_a_short_series_gets_students_interval():
    values = np.random.default_rng(0).normal(size=8)
    _, lower, upper = pooled(values[:, None], np.ones((8, 1)))
    assert (*lower, *upper) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


def test_intervals_cover_when_windows_overlap_only_if_told_so():
    weeks = np.random.default_rng(1).normal(size=(19, 4000))
    months = weeks[:-3] + weeks[1:-2] + weeks[2:-1] + weeks[3:]

    def coverage(overlap):
        _, lower, upper = pooled(months, np.ones((16, 1)), overlap)
        return np.mean((lower < 0) & (upper > 0))

    assert coverage(4) > 0.92
    assert coverage(1) < 0.8


def test_a_band_holds_for_all_its_scores_at_once():
    rng = np.random.default_rng(2)
    held = {True: [], False: []}
    for _ in range(200):
        walks = rng.normal(size=(26, 30)).cumsum(axis=1)
        for together, record in held.items():
            _, lower, upper = pooled(walks, np.ones((26, 1)), together=together)
            record.append(((lower < 0) & (upper > 0)).all())
    assert np.mean(held[True]) > 0.9 > 0.85 > np.mean(held[False])


def test_one_window_has_no_interval():
    estimate, lower, upper = pooled(np.array([[3.0]]), np.array([[2.0]]))
    assert estimate == 1.5
    assert np.isnan([lower, upper]).all()
