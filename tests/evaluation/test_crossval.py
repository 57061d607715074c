import numpy as np
import pandas as pd
import pytest

from bayescrime import datasets
from bayescrime.errors import InputError
from bayescrime.evaluation.crossval import compare, cross_validate, hold_out, spatial_blocks
from bayescrime.regression import RateRegression

RATES = {"population": "population", "years": 6}
MODEL = RateRegression("homicides ~ deprivation", **RATES)


@pytest.fixture(scope="module")
def counties():
    return datasets.st_louis()


@pytest.fixture(scope="module")
def validation(counties):
    return cross_validate(MODEL, counties, folds=4, seed=1, progress=False)


def held_out(validation):
    return validation.predictions.query("model == 'model' and set == 'test'")


def test_each_area_is_held_out_once_and_predictors_help(counties, validation):
    assert sorted(held_out(validation).index) == sorted(counties.index)
    scores = validation.scores()
    errors = scores["rmse_log_rate"]
    assert errors["model", "train"] < errors["model", "test"] < errors["no predictors", "test"]
    assert 0.88 < scores.loc[("model", "test"), "coverage"] <= 1
    assert np.isnan(scores.loc[("no predictors", "test"), "correlation"])
    assert len(validation.scores(by_fold=True)) == 16


def test_a_held_out_count_cannot_reach_its_own_prediction(counties):
    before = held_out(hold_out(MODEL, counties, seed=3))
    assert len(before) == 8
    inflated = counties.assign(homicides=counties["homicides"] + 1000 * counties.index.isin(before.index))
    after = held_out(hold_out(MODEL, inflated, seed=3))
    pd.testing.assert_frame_equal(before[["mean", "upper", "log_rate"]], after[["mean", "upper", "log_rate"]])


def test_blocks_are_equal_and_compact(counties):
    xy = np.random.default_rng(0).uniform(size=(700, 2))
    blocks = spatial_blocks(xy, np.arange(700), 7)
    assert [len(block) for block in blocks] == [100] * 7
    assert sum(np.ptp(xy[block], axis=0).prod() for block in blocks) < 1
    fold = held_out(cross_validate(MODEL, counties, folds=2, blocks=True, seed=1, progress=False))["fold"]
    ends = counties.centroid.get_coordinates().groupby(fold).agg(["min", "max"])
    assert any(ends.loc[0, (axis, "max")] <= ends.loc[1, (axis, "min")] for axis in "xy")


def test_comparison_ranks_models_and_refuses_other_data(counties):
    models = {"none": RateRegression("homicides ~ 1", spatial=None, **RATES), "full": MODEL}
    fits = {name: model.fit(counties, seed=1, progress=False) for name, model in models.items()}
    table = compare(fits | {"shuffled": models["none"].fit(counties.iloc[::-1], seed=1, progress=False)})
    assert table.index[0] == "full"
    assert table.loc["none", "difference"] == pytest.approx(
        fits["none"].loo()["elpd"].sum() - fits["full"].loo()["elpd"].sum()
    )
    assert table.loc["shuffled", "difference_se"] == pytest.approx(table.loc["none", "difference_se"], rel=0.05)
    with pytest.raises(InputError, match="other areas or counts"):
        compare(fits | {"fewer": models["none"].fit(counties.iloc[1:], seed=1, progress=False)})


def test_impossible_splits_are_refused(counties):
    with pytest.raises(InputError, match="folds"):
        cross_validate(MODEL, counties, folds=1)
    with pytest.raises(InputError, match="Hold out fewer"):
        hold_out(MODEL, counties, share=0.99)
