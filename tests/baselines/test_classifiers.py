import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from bayescrime.baselines import MonthlyClassifier, TreeEnsemble
from bayescrime.baselines.classifiers import METHODS, best_threshold
from bayescrime.errors import DataWarning, InputError
from bayescrime.evaluation import backtest
from bayescrime.geo.grid import Grid

QUICK = {"n_estimators": [20], "max_depth": [3]}


@pytest.fixture(scope="module")
def town(square):
    """Twenty months in which a cell's rate follows its bars; the cells' covariates; and the monthly rates."""
    rng, cells = np.random.default_rng(0), Grid(square, 500).cells
    covariates = pd.DataFrame({"bars": rng.integers(4, size=64), "noise": rng.random(64)}, cells.index)
    rate = 0.08 * 3.0 ** covariates["bars"].to_numpy()
    points = cells.centroid.repeat(rng.poisson(20 * rate)).to_numpy()
    time = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(609, size=len(points)), "D")
    return gpd.GeoDataFrame({"time": time}, geometry=points, crs=square.crs), covariates, rate


def test_best_threshold_is_the_best_of_all():
    rng = np.random.default_rng(0)
    scores = rng.random(200).round(1)
    hot = rng.random(200) < scores**2
    assert best_threshold(scores, hot) == max(np.unique(scores), key=lambda cut: f1_score(hot, scores >= cut))


@pytest.mark.parametrize("method", [*METHODS, "random_forest trees", "extra_trees trees", "gradient_boosting trees"])
def test_forecasts_follow_the_true_rates(town, square, method):
    incidents, covariates, rate = town
    shared = {"cell_size": 500, "covariates": covariates[::-1]}
    if method in METHODS:
        model = MonthlyClassifier(method=method, **shared)
    else:
        model = TreeEnsemble(kind=method.split()[0], settings=QUICK, **shared)
    expected = model.fit(incidents, square, seed=0).forecast(30).table()["mean"]
    assert expected.min() > 0
    assert expected.sum() == pytest.approx(rate.sum(), rel=0.25)
    assert np.corrcoef(expected, rate)[0, 1] > 0.7


def test_they_are_backtested_like_any_other_forecaster(town, square):
    incidents, covariates, _ = town
    models = {
        "svm": MonthlyClassifier(cell_size=500, method="svm", covariates=covariates),
        "trees": TreeEnsemble(cell_size=500, covariates=covariates, settings=QUICK),
    }
    result = backtest(models, incidents, square, start="2021-07-01", horizon="MS", seed=0, progress=False)
    assert (result.table()["log_score"] > 0.2).all()


def test_refusals_and_the_screen(town, square):
    incidents, covariates, _ = town
    with pytest.raises(InputError, match="16 whole months"):
        MonthlyClassifier(cell_size=500).fit(incidents, square, end="2021-01-01")
    with pytest.raises(InputError, match="same Grid"):
        TreeEnsemble(cell_size=1000, covariates=covariates).fit(incidents, square)
    model = TreeEnsemble(cell_size=500, covariates=covariates.rename(columns={"bars": "black"}), settings=QUICK)
    with pytest.warns(DataWarning, match="race or ethnicity"):
        model.fit(incidents, square)
