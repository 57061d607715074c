import geopandas as gpd
import numpy as np
import pytest
import shapely

from bayescrime.errors import InputError
from bayescrime.features.joins import AreaJoin


@pytest.mark.parametrize(("crs", "buffer"), [(4326, 0), (2263, 15.24), (32618, 900)])
def test_matches_plain_distances_on_holed_and_split_polygons(crs, buffer):
    rng, corner = np.random.default_rng(crs), np.array([585_000, 4_510_000])
    city = shapely.box(*corner, *corner + 5000).difference(shapely.Point(corner + 2000).buffer(300))
    tiles = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(corner + 5000 * rng.random((30, 2)))))
    areas = gpd.GeoDataFrame(geometry=shapely.intersection(tiles, city), crs=32618).dissolve(np.arange(30) % 20)
    points = gpd.points_from_xy(*(corner + rng.uniform(-1000, 6000, (3000, 2))).T, crs=32618)
    distance = shapely.distance(np.asarray(points)[:, None], areas.geometry.to_numpy())
    found = np.zeros(distance.shape, dtype=int)
    np.add.at(found, AreaJoin(areas, crs, buffer).pairs(points.to_crs(crs).x, points.to_crs(crs).y), 1)
    # Rounded corners are drawn as short straight lines.
    clear = (distance <= 0.995 * buffer) | (distance > buffer + 0.01)
    assert (found == (distance <= buffer))[clear].all()
    assert found.sum() > 1000


def test_shared_edges_and_corners_count_once():
    west, south = np.meshgrid([-74.0, -73.99, -73.98], [40.7, 40.71])
    boxes = shapely.box(west, south, (west + 0.01).round(2), (south + 0.01).round(2)).ravel()
    x = np.r_[np.full(50, -73.99), -73.98, np.nan]
    y = np.r_[np.linspace(40.701, 40.719, 50), 40.71, 40.71]
    point, _ = AreaJoin(gpd.GeoDataFrame(geometry=boxes, crs=4326), 4326).pairs(x, y)
    assert point.tolist() == list(range(51))


def test_absurd_buffers_are_refused(areas):
    with pytest.raises(InputError, match="deep on average"):
        AreaJoin(areas.iloc[[0, 1, 2] * 30].reset_index(), 4326, 50_000)
    with pytest.raises(InputError, match="buffer="):
        AreaJoin(areas, 4326, -1)
