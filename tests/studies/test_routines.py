import io

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from bayescrime.baselines import RoutineActivity
from bayescrime.baselines.routines import slice_features
from bayescrime.errors import InputError
from bayescrime.features import route_features
from bayescrime.geo.grid import Grid
from bayescrime.studies import routine_study

CITY = gpd.GeoDataFrame(geometry=[shapely.box(500_000, 4_500_000, 504_000, 4_504_000)], crs=32618)
FIRST, START, END = pd.Timestamp("2024-01-01"), "2024-01-22", "2024-02-19"


@pytest.fixture(scope="module")
def town():
    """Each weekday has its own two bars. People end the evening there, and most incidents are there too."""
    rng, cells = np.random.default_rng(0), Grid(CITY, 200).cells
    spots = cells.centroid.sample(28, random_state=0).array
    venues = gpd.GeoDataFrame({"kind": np.repeat(["bar", "office"], 14)}, geometry=spots)

    def evenings(n, hour):
        day = rng.integers(49, size=n)
        time = FIRST + pd.to_timedelta(24 * day + hour + 3 * rng.random(n), "h")
        return gpd.GeoDataFrame({"time": time}, geometry=spots[2 * (day % 7) + rng.integers(2, size=n)])

    out, work = evenings(600, 19), evenings(600, 11).set_geometry(spots[rng.integers(14, 28, 600)])
    posts = pd.concat([out, work]).assign(who=rng.integers(200, size=1200))
    options = {"person": "who", "time": "time", "category": "kind", "reach": 0, "fewest_people": 1}
    routes = route_features(posts, venues, cells, by_slice=True, learn_until=START, **options)
    incidents = evenings(200, 19)
    return incidents, incidents.set_geometry(cells.centroid.array[rng.integers(400, size=200)]), routes


def test_routes_gain_where_crime_follows_them_and_nowhere_else(town):
    following, unrelated, routes = town
    study = routine_study(following, CITY, routes, start=START, end=END, seed=0)
    assert study.summary()["gain_lower"] > 0.1
    assert study.curves().loc[0.05, "with routes"] > 0.9
    assert (study.daily_coefficients["route_bar"] > 0).all()
    assert study.coefficients().loc["route_office", "mean"] < 0
    study.plot().savefig(io.BytesIO(), dpi=30)
    assert routine_study(unrelated, CITY, routes, start=START, end=END, seed=0).summary()["gain_lower"] < 0


def test_the_time_of_day_is_a_sine_and_a_cosine():
    slices = pd.date_range(FIRST, periods=4, freq="6h")
    angles = np.array([slice_features(np.ones(1), None, start, FIRST)[0, 1:] for start in slices])
    np.testing.assert_allclose(angles * np.sqrt(2), [[1, 1], [1, -1], [-1, -1], [-1, 1]])


def test_a_long_forecast_has_the_right_total_and_uses_no_later_route(town):
    _, incidents, routes = town

    def forecast(known):
        fit = RoutineActivity(routes=known).fit(incidents, CITY, end=START, seed=0)
        return fit.forecast("14D").table()["mean"]

    tampered = routes.copy()
    tampered.loc["2024-01-27":] *= 50
    assert forecast(routes).equals(forecast(tampered))
    last_week = incidents["time"].between("2024-01-15", START).sum()
    assert forecast(routes).sum() == pytest.approx(2 * last_week, rel=0.15)


def test_refusals(town):
    incidents, unrelated, routes = town
    with pytest.raises(InputError, match="learn_until="):
        RoutineActivity(routes=routes).fit(incidents, CITY, end="2024-01-20")
    with pytest.raises(InputError, match="cells of Grid"):
        RoutineActivity(routes=routes, cell_size=400).fit(incidents, CITY)
    with pytest.raises(InputError, match="dates only"):
        RoutineActivity().fit(unrelated.assign(time=unrelated["time"].dt.floor("D")), CITY)
    with pytest.raises(InputError, match="posts run from"):
        RoutineActivity(routes=routes).fit(incidents, CITY, end="2024-03-15")
