from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from bayescrime.errors import InputError
from bayescrime.prediction.forecaster import PointForecaster, window_end

WEST, SOUTH = 500_000, 4_500_000


@dataclass(frozen=True, kw_only=True)
class Yesterday(PointForecaster):
    def learn(self, history, seed):
        return lambda history, days: history.counts(history.days - 1) * days


@pytest.fixture(scope="module")
def town():
    boxes = [shapely.box(WEST + a, SOUTH, WEST + b, SOUTH + 100) for a, b in [(0, 125), (125, 200)]]
    districts = gpd.GeoDataFrame(geometry=boxes, index=["west", "east"], crs=32618)
    times = pd.to_datetime(["2020-01-01 08:00", "2020-01-02 23:59", "2020-01-03 00:00", "2020-01-03 12:00"])
    points = gpd.points_from_xy(WEST + np.array([10, 20, 110, 190]), [SOUTH + 50] * 4, crs=32618)
    return gpd.GeoDataFrame({"time": times}, geometry=points), districts


@pytest.mark.parametrize(
    ("horizon", "days"),
    [(7, 7), (0.5, 0.5), ("7D", 7), ("1W", 7), ("6h", 0.25), ("MS", 29), (pd.Timedelta("2D"), 2)],
)
def test_horizons(horizon, days):
    start = pd.Timestamp("2020-02-01")
    assert window_end(start, horizon) == start + pd.Timedelta(days=days)


@pytest.mark.parametrize("horizon", [0, -1, "soon", np.nan, None, 1e12])
def test_bad_horizons_are_refused(horizon):
    with pytest.raises(InputError, match="duration"):
        window_end(pd.Timestamp("2020-02-01"), horizon)


def test_the_end_is_exclusive_and_history_moves_the_forecast_on(town):
    incidents, districts = town
    fit = Yesterday(cell_size=100).fit(incidents, districts, end="2020-01-03")
    assert fit.forecast("2D").expected.values.tolist() == [[2, 0]]
    moved = fit.forecast("2D", history=incidents)
    assert moved.start == pd.Timestamp("2020-01-04")
    assert moved.expected.values.tolist() == [[0, 4]]
    assert moved.aggregate(districts).expected.values[0] == pytest.approx([1, 3])
    assert fit.forecast("2D", start="2020-01-03", history=incidents).expected.values.tolist() == [[2, 0]]


def test_a_fit_will_not_forecast_what_it_has_seen(town):
    with pytest.raises(InputError, match="earlier end="):
        Yesterday(cell_size=100).fit(*town).forecast(1, start="2020-01-02")
