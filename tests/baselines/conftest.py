import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

CORNER, SIDE = np.array([500_000, 4_500_000]), 4000


@pytest.fixture(scope="session")
def square():
    """A city of 4 × 4 km in two districts, whose border cuts through cells."""
    boxes = [shapely.box(*np.add([*CORNER, *CORNER], [a, 0, b, SIDE])) for a, b in [(0, 1900), (1900, SIDE)]]
    return gpd.GeoDataFrame(geometry=boxes, index=["west", "east"], crs=32618)


@pytest.fixture(scope="session")
def cascade():
    """A plain simulator of a self-exciting process on the square, with an even background."""

    def simulate(seed, *, seeds, days, branching=0.5, decay=4, spread=(80, 140), dates=False):
        rng = np.random.default_rng(seed)
        events = np.c_[rng.uniform(0, days, seeds), rng.uniform(0, SIDE, (seeds, 2))]
        every = []
        while len(events):
            every.append(events)
            events = events.repeat(rng.poisson(branching, len(events)), axis=0)
            events += np.c_[rng.exponential(decay, len(events)), rng.normal(0, spread, (len(events), 2))]
            events = events[((events >= 0) & (events < [days, SIDE, SIDE])).all(axis=1)]
        day, x, y = np.concatenate(every).T
        time = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.floor(day) if dates else day, "D").round("s")
        points = gpd.points_from_xy(x + CORNER[0], y + CORNER[1], crs=32618)
        return gpd.GeoDataFrame({"time": time}, geometry=points)

    return simulate
