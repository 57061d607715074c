import numpy as np
import pytest

from bayescrime.datasets import schematic_bogota, st_louis


def test_the_schematic_city_is_one_piece_without_gaps_or_overlaps():
    districts = schematic_bogota()
    city = districts.union_all()
    assert (len(districts), city.geom_type, len(city.interiors)) == (19, "Polygon", 0)
    assert districts.area.sum() == pytest.approx(city.area)
    assert districts["reporting_rate"].mean() == pytest.approx(0.227, abs=5e-4)  # as the paper gives it


@pytest.mark.parametrize(
    ("name", "x", "y", "km2"),
    [
        ("Candelaria", 3.7, 4.8, 2.1),
        ("Kennedy", -5.3, 8.5, 38.6),
        ("Usaquén", 8.6, 20.9, 65.2),
        ("Usme", -4.2, -18, 214.8),
    ],
)
def test_districts_have_their_real_centres_and_areas(name, x, y, km2):
    districts = schematic_bogota()
    centre = districts.centroid.to_crs(4326)[name]
    assert np.hypot(110.9687 * (centre.x + 74.105058) - x, 110.574 * (centre.y - 4.553222) - y) < 0.5
    assert districts.area[name] / 1e6 == pytest.approx(km2, rel=0.03)


def test_st_louis_populations_are_annual():
    counties = st_louis()
    assert len(counties) == 78
    assert 350_000 < counties["population"]["St. Louis City, Missouri"] < 450_000
