import geopandas as gpd
import numpy as np
import pytest
import shapely
from scipy.spatial.distance import cdist

from bayescrime.regression import RateRegression

SLOPES = np.array([0.4, -0.02])


def simulate_town(side=9, seed=0, mean=20.0, noise_sd=0.25, spatial_sd=0.5, lengthscale=4000.0):
    """A square of 1 km blocks whose counts rise with log(rent) and fall with age."""
    rng = np.random.default_rng(seed)
    x, y = 1000.0 * np.indices((side, side)).reshape(2, -1) + [[500_000], [5_000_000]]
    distance = cdist(*[np.column_stack([x, y])] * 2)
    field = np.linalg.cholesky(np.exp(-distance / lengthscale)) @ rng.normal(0, spatial_sd, side**2)
    rent, age = rng.lognormal(6, 0.5, side**2), rng.normal(40, 8, side**2)
    residents = rng.integers(1000, 3000, side**2)
    signal = np.column_stack([np.log(rent) - 6, age - 40]) @ SLOPES + field
    truth = mean * residents / 2000 * np.exp(signal + rng.normal(0, noise_sd, side**2))
    columns = {"count": rng.poisson(truth), "rent": rent, "age": age, "residents": residents, "truth": truth}
    columns["side"] = np.where(x < np.median(x), "west", "east")
    town = gpd.GeoDataFrame(columns, geometry=shapely.box(x, y, x + 1000, y + 1000), crs=32632)
    return town.set_axis([f"b{number:02}" for number in range(side**2)]).rename_axis("block")


def fit_town(areas, formula="count ~ log(rent) + age", sampling=None, **options):
    model = RateRegression(formula, **{"population": "residents"} | options)
    return model.fit(areas, **{"seed": 1, "progress": False} | (sampling or {}))


@pytest.fixture(scope="session")
def simulate():
    return simulate_town


@pytest.fixture(scope="session")
def fitted():
    return fit_town


@pytest.fixture(scope="session")
def town():
    return simulate_town()


@pytest.fixture(scope="session")
def fit(town):
    return fit_town(town)
