import geopandas as gpd
import numpy as np
import pytest
import shapely

CORNER = np.array([585_000, 4_510_000])


@pytest.fixture
def areas():
    """Three squares of 1 km in a row, in Manhattan."""
    boxes = [shapely.box(*np.tile(CORNER, 2) + 1000 * np.array([i, 0, i + 1, 1])) for i in range(3)]
    return gpd.GeoDataFrame({"residents": [99, 299, 0]}, geometry=boxes, index=list("abc"), crs=32618)


@pytest.fixture(scope="session")
def at():
    """Columns `lon` and `lat` of points that many metres east and north of the first square's corner."""

    def lonlat(east, north=500):
        x, y = np.broadcast_arrays(np.atleast_1d(east) + CORNER[0], np.asarray(north) + CORNER[1])
        points = gpd.points_from_xy(x, y, crs=32618).to_crs(4326)
        return {"lon": points.x, "lat": points.y}

    return lonlat
