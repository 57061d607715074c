import numpy as np
import pytest

from bayescrime.errors import DataWarning, InputError
from bayescrime.prediction import Prediction


def test_places_sum_their_parts(grid_forecast):
    parts = grid_forecast.parts
    for cell in (0, 4, 64):
        own = grid_forecast._draws[:, (parts["place"] == cell).to_numpy()]
        np.testing.assert_allclose(grid_forecast.expected.sel(place=cell), own.sum(axis=1), rtol=1e-6)
    assert grid_forecast.counts.dims == grid_forecast.expected.dims == ("draw", "place")
    assert grid_forecast.counts.dtype.kind == "i"


@pytest.mark.parametrize("prob", [0.5, 0.95])
def test_table_matches_numpy(area_rates, prob):
    table, tails = area_rates.table(prob), [(1 - prob) / 2, (1 + prob) / 2]
    np.testing.assert_allclose(table["mean"], area_rates.expected.mean("draw"))
    np.testing.assert_allclose(table[["lower", "upper"]].T, np.quantile(area_rates.expected, tails, axis=0))
    whole = np.quantile(area_rates.counts, np.round(tails, 9), axis=0, method="inverted_cdf")
    np.testing.assert_array_equal(table[["count_lower", "count_upper"]].T, whole)


def test_rates_are_per_thousand_residents_a_year(area_rates):
    rate = area_rates.table()["rate"]
    np.testing.assert_allclose(rate.iloc[:5], [30, 4, 12, 6, 9], rtol=0.05)
    assert np.isnan(rate["Empty"])


def test_counts_are_made_once_and_only_on_demand(boxes):
    calls = []

    def sample():
        calls.append(1)
        return np.ones((3, 1), int)

    prediction = Prediction(boxes([(0, 0, 9, 9)]), np.ones((3, 1)), sample_counts=sample, of="true")
    prediction.hotspots(top=1).table()
    assert not calls
    prediction.table()
    prediction.aggregate(prediction.places).table()
    assert len(calls) == 1


def test_a_point_forecast_has_no_intervals(grid_forecast):
    point = Prediction(grid_forecast.places, np.arange(100.0), sample_counts=None, of="reported")
    table = point.table()
    assert table.filter(regex="lower|upper").isna().all(axis=None)
    np.testing.assert_array_equal(table["mean"], np.arange(100))


def test_districts_get_exactly_their_own_parts(grid_forecast):
    west = (grid_forecast.parts["district"] == "West").to_numpy()
    for districts in (grid_forecast.districts, grid_forecast.districts.iloc[::-1].to_crs(4326)):
        totals = grid_forecast.aggregate(districts)
        own = grid_forecast._draws[:, west].sum(axis=1, dtype=float)
        np.testing.assert_allclose(totals.expected.sel(place="West"), own, rtol=1e-6)
        np.testing.assert_array_equal(totals.counts.sel(place="West"), grid_forecast._part_counts[:, west].sum(1))


@pytest.mark.parametrize("seed", range(3))
def test_any_tiling_conserves_every_draw(grid_forecast, boxes, seed):
    x, y = np.random.default_rng(seed).uniform(50, 950, 2)
    tiles = boxes([(0, 0, x, y), (x, 0, 1000, y), (0, y, x, 1000), (x, y, 1000, 1000)])
    coarse = grid_forecast.aggregate(tiles)
    np.testing.assert_allclose(coarse.expected.sum("place"), grid_forecast.expected.sum("place"), rtol=1e-5)
    np.testing.assert_array_equal(coarse.counts.sum("place"), grid_forecast.counts.sum("place"))
    np.testing.assert_allclose(coarse.counts.mean("draw"), coarse.expected.mean("draw"), rtol=0.05, atol=0.3)


def test_overlapping_areas_each_get_their_share(grid_forecast, boxes):
    rings = grid_forecast.aggregate(boxes([(500, 600, 580, 700), (520, 600, 600, 700)]))
    cell = float(grid_forecast.expected.sel(place=65).mean())
    np.testing.assert_allclose(rings.expected.mean("draw"), 0.8 * cell, rtol=1e-5)
    np.testing.assert_allclose(rings.counts.mean("draw"), 0.8 * cell, rtol=0.1)


def test_residents_move_with_the_crime(area_rates, boxes):
    half = area_rates.aggregate(boxes([(0, 0, 500, 1000)])).table()
    assert half["population"].item() == pytest.approx(250)
    assert half["rate"].item() == pytest.approx(area_rates.table()["rate"].iloc[0])


def test_ground_beyond_the_prediction_is_not_called_safe(grid_forecast, boxes):
    areas = boxes([(0, 0, 1000, 1000), (0, 0, 2000, 1000), (5000, 0, 6000, 1000)])
    with pytest.warns(DataWarning, match="2 of 3 areas"):
        table = grid_forecast.aggregate(areas).table()
    np.testing.assert_allclose(table["coverage"], [1, 0.5, 0], atol=1e-6)
    assert table["density"][1] == pytest.approx(table["density"][0])
    assert np.isnan(table["density"][2])
    with pytest.raises(InputError, match="None of the 1 areas"):
        grid_forecast.aggregate(areas.iloc[2:])


def test_a_percentage_is_not_a_probability(area_rates):
    with pytest.raises(InputError, match=r"prob=0\.95"):
        area_rates.table(95)
