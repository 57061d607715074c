"""Example data that needs no download."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy import optimize

from bayescrime.geo.areas import as_areas

# District, centre (km east and north), area (km²), population, victimisation rate, reporting rate.
_BOGOTA = [
    ("Antonio Nariño", 0.2, 3.9, 4.9, 109_176, 0.15, 0.33),
    ("Barrios Unidos", 3.5, 12.9, 11.9, 243_465, 0.12, 0.22),
    ("Bosa", -9.9, 7.6, 23.9, 673_077, 0.13, 0.26),
    ("Candelaria", 3.7, 4.8, 2.1, 24_088, 0.12, 0.22),
    ("Chapinero", 7.6, 10.1, 38.0, 139_701, 0.09, 0.28),
    ("Ciudad Bolívar", -6.3, -7.8, 129.9, 707_569, 0.08, 0.17),
    ("Engativá", -0.9, 16.4, 35.9, 887_080, 0.11, 0.20),
    ("Fontibón", -3.9, 13.8, 33.3, 394_648, 0.10, 0.19),
    ("Kennedy", -5.3, 8.5, 38.6, 1_088_443, 0.13, 0.28),
    ("Los Mártires", 1.9, 6.0, 6.5, 99_119, 0.17, 0.25),
    ("Puente Aranda", -0.7, 7.0, 17.3, 258_287, 0.14, 0.32),
    ("Rafael Uribe Uribe", -0.9, 1.5, 13.8, 374_246, 0.12, 0.15),
    ("San Cristóbal", 4.3, -0.5, 49.1, 404_697, 0.13, 0.21),
    ("Santa Fe", 7.6, 4.5, 45.1, 110_048, 0.17, 0.17),
    ("Suba", 3.2, 23.2, 100.5, 1_218_513, 0.05, 0.19),
    ("Teusaquillo", 2.1, 9.7, 14.2, 153_025, 0.14, 0.19),
    ("Tunjuelito", -3.4, 2.4, 9.9, 199_430, 0.17, 0.23),
    ("Usaquén", 8.6, 20.9, 65.2, 501_999, 0.18, 0.13),
    ("Usme", -4.2, -18.0, 214.8, 457_302, 0.09, 0.33),
]
# An invented city limit, in km, clockwise from the north.
_OUTLINE = [
    (4.5, 30.5), (8.5, 29.0), (10.8, 25.0), (11.0, 19.0), (10.2, 14.5), (11.0, 10.0), (12.2, 6.0), (11.0, 2.0),
    (8.0, -0.5), (6.5, -4.0), (2.0, -5.0), (-0.5, -7.0), (0.0, -12.0), (1.5, -17.0), (0.0, -23.0), (-4.0, -28.0),
    (-8.5, -27.0), (-10.5, -21.0), (-10.0, -15.0), (-11.0, -9.0), (-10.0, -3.0), (-7.0, 0.5), (-6.5, 3.5),
    (-9.5, 4.8), (-13.0, 6.5), (-12.0, 10.0), (-8.5, 11.0), (-7.5, 15.0), (-5.0, 17.5), (-2.5, 20.5),
    (-1.0, 24.0), (2.0, 26.5),
]  # fmt: skip


def _power_cells(sites: np.ndarray, weights: np.ndarray, outline: shapely.Polygon) -> np.ndarray:
    """For each site, the part of `outline` where squared distance minus weight is least."""
    towards = sites[None] - sites[:, None] + np.eye(len(sites))[..., None]
    gap = np.linalg.norm(towards, axis=-1, keepdims=True)
    towards /= gap
    reach = (gap + (weights[:, None] - weights)[..., None] / gap) / 2
    edge, along = sites[:, None] + reach * towards, 200 * towards[..., ::-1] * [1, -1]
    corners = [edge + along, edge - along, edge - along - 200 * towards, edge + along - 200 * towards]
    half_planes = shapely.polygons(np.stack(corners, axis=2))
    np.fill_diagonal(half_planes, outline)
    return shapely.intersection_all(half_planes, axis=1)


@cache
def _bogota() -> gpd.GeoDataFrame:
    columns = ["district", "x", "y", "km2", "population", "victimisation_rate", "reporting_rate"]
    table = pd.DataFrame(_BOGOTA, columns=columns).set_index("district")
    sites, outline = table[["x", "y"]].to_numpy(), shapely.Polygon(_OUTLINE)
    wanted = table["km2"].to_numpy() * outline.area / table["km2"].sum()

    def cells(weights: np.ndarray) -> np.ndarray:
        return _power_cells(sites, np.append(0, weights), outline)

    weights = optimize.root(lambda w: (shapely.area(cells(w)) - wanted)[1:], np.zeros(len(table) - 1)).x
    # Whole metres in UTM 18N, so that neighbours share their vertices exactly.
    shapes = shapely.transform(cells(weights), lambda km: np.round(1000 * km + [599_280, 503_340]))
    return as_areas(gpd.GeoDataFrame(table[columns[4:]], geometry=shapes, crs=32618))


def schematic_bogota() -> gpd.GeoDataFrame:
    """A schematic Bogotá: 19 districts near their real centres, of about their real areas.

    The boundaries are invented. `population`, `victimisation_rate` (the share of residents who were victims in
    half a year) and `reporting_rate` are from the Bogotá Chamber of Commerce's survey, as tabulated by
    Akpinar, De-Arteaga and Chouldechova (2021).
    """
    districts = _bogota().copy()
    districts.attrs["label"] = "Schematic Bogotá (invented boundaries)"
    return districts


def st_louis() -> gpd.GeoDataFrame:
    """Homicides in the 78 counties around St Louis over the six years 1988 to 1993, as libpysal ships them.

    Indexed by county. `population` is the mean over those years, so fit with `years=6`. `deprivation` is an
    index of resource deprivation in 1990, and `police_spending` is dollars per resident in 1987. From Messner,
    Anselin, Hawkins, Deane, Tolnay and Baller (2000), National Consortium on Violence Research.
    """
    # Finding the folder without importing libpysal saves seconds.
    package = find_spec("libpysal")
    assert package and package.origin
    raw = gpd.read_file(Path(package.origin).parent / "examples/stl/stl_hom.shp")
    counties = gpd.GeoDataFrame(
        {
            "county": raw["NAME"] + ", " + raw["STATE_NAME"],
            "state": raw["STATE_NAME"],
            "homicides": raw["HC8893"].astype(int),
            "population": raw["PO8893"] / 6,
            "deprivation": raw["RDAC90"],
            "police_spending": raw["PE87"],
        },
        geometry=raw.geometry,
    )
    return as_areas(counties.set_index("county"), crs=4326)
