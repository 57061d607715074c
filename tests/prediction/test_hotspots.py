from itertools import pairwise

import numpy as np
import pytest

from bayescrime.errors import InputError
from bayescrime.prediction import Prediction


def strips(boxes, draws, widths=None, **columns):
    """A prediction on places side by side, 100 m tall."""
    edges = np.r_[0, np.cumsum(np.full(draws.shape[-1], 100) if widths is None else widths)]
    corners = [(left, 0, right, 100) for left, right in pairwise(edges)]
    return Prediction(boxes(corners, **columns), draws, sample_counts=None, of="true")


@pytest.mark.parametrize("seed", range(4))
def test_share_of_area_matches_a_plain_loop(boxes, seed):
    rng = np.random.default_rng(seed)
    widths, share = rng.uniform(10, 300, 60), rng.uniform(0.05, 0.6)
    draws = rng.gamma(3, rng.lognormal(0, 0.5, 60), (50, 60)) * widths

    def highest(counts):
        chosen = np.zeros(60, bool)
        for place in np.argsort(-counts / widths):
            if chosen.any() and widths[chosen].sum() + widths[place] > share * widths.sum():
                return chosen
            chosen[place] = True

    hotspots = strips(boxes, draws, widths).hotspots(share=share)
    np.testing.assert_allclose(hotspots.probability, np.mean([highest(draw) for draw in draws], axis=0))
    np.testing.assert_array_equal(hotspots.selected, highest(draws.mean(axis=0)))


def test_the_measure_changes_the_answer_and_is_named(area_rates):
    by_rate, by_count = area_rates.hotspots(top=1).table(), area_rates.hotspots(top=1, by="count").table()
    assert (by_rate["selected"].idxmax(), by_rate["by"].iloc[0]) == ("<b>Bold</b>", "rate")
    assert (by_count["selected"].idxmax(), by_count["by"].iloc[0]) == ("=1+1", "count")
    assert by_rate["probability"].sum() == pytest.approx(1)
    assert not area_rates.hotspots(top=5).selected["Empty"]


def test_a_sliver_of_a_cell_does_not_win_on_noise(boxes):
    rng = np.random.default_rng(0)
    draws = np.c_[rng.gamma(20, 0.2, 300), rng.gamma(5, 0.2, (300, 8)), rng.gamma(1, 0.3, 300)]
    widths = [100] * 9 + [1]
    cells = strips(boxes, draws, widths, row=0, column=np.arange(10)).hotspots(top=1)
    assert cells.selected[0]
    assert cells.probability[9] < 0.02
    # A small area that is no clipped cell has earned its density.
    assert strips(boxes, draws, widths).hotspots(top=1).selected[9]


def test_false_flags_come_at_the_promised_rate(boxes):
    rng = np.random.default_rng(0)
    truth = rng.gamma(2, 2, 4000)
    draws = rng.gamma(2 + rng.poisson(truth), 1 / 1.5, (400, 4000))
    hotspots = strips(boxes, draws).hotspots(ratio=1.5, fdr=0.1)
    flagged = hotspots.selected.to_numpy()
    false = (truth[flagged] <= 1.5 * truth.mean()).sum()
    assert 0.095 < hotspots.expected_false / flagged.sum() <= 0.1
    assert abs(false - hotspots.expected_false) < 3 * np.sqrt(hotspots.expected_false)


def test_sure_hotspots_do_not_carry_unlikely_ones(boxes):
    level = np.r_[np.full(30, 10.0), np.ones(70)]
    hotspots = strips(boxes, level * np.random.default_rng(0).lognormal(0, 0.1, (200, 100))).hotspots(ratio=1.5)
    np.testing.assert_array_equal(hotspots.selected, level == 10)


@pytest.mark.parametrize("definition", [{"top": 400}, {"share": 0.1}])
def test_balance_gives_a_district_with_little_data_its_share(boxes, definition):
    rng = np.random.default_rng(0)
    truth, seen = rng.gamma(2, 2, 4000), np.repeat([0.05, 3], 2000)
    draws = rng.gamma(2 + rng.poisson(truth * seen), 1 / (0.5 + seen), (300, 4000))
    prediction = strips(boxes, draws, district=np.repeat(["quiet", "loud"], 2000))
    owed = (truth[:2000] >= np.sort(truth)[-400]).sum()
    plain, balanced = prediction.hotspots(**definition), prediction.hotspots(**definition, balance=True)
    assert plain.selected[:2000].sum() < 0.3 * owed
    assert balanced.selected[:2000].sum() == pytest.approx(owed, rel=0.15)
    assert abs(balanced.selected[:2000].sum() - balanced.probability[:2000].sum()) < 1
    assert balanced.selected.sum() == 400


def test_a_point_forecast_selects_without_probabilities_or_a_side(boxes):
    hotspots = strips(boxes, np.ones(400)).hotspots(top=100)
    assert hotspots.selected.sum() == 100
    assert 35 < hotspots.selected[:200].sum() < 65
    assert hotspots.probability.isna().all()
    assert np.isnan(hotspots.expected_false)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "exactly one"),
        ({"top": 2, "share": 0.1}, "exactly one"),
        ({"share": 2}, "share=0.02"),
        ({"top": 101}, "1 to 100"),
        ({"ratio": 2, "fdr": 10}, "fdr=0.1"),
        ({"ratio": 2, "balance": True}, "share= or top="),
        ({"top": 2, "by": "rate"}, "needs residents"),
        ({"top": 2, "by": "size"}, "not one of"),
    ],
)
def test_refusals_name_the_remedy(grid_forecast, arguments, message):
    with pytest.raises(InputError, match=message):
        grid_forecast.hotspots(**arguments)
