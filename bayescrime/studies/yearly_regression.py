"""`RateRegression` as one of the models of a `FeatureStudy`."""

import warnings

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayescrime.errors import DataWarning
from bayescrime.regression import RateRegression


def regression_predictions(areas: gpd.GeoDataFrame, features: pd.DataFrame, counts: pd.Series, seed: int) -> np.ndarray:
    """The posterior predictive mean of log(1 + count) in every area, fitted where `counts` are known.

    Like a tree, the model sees only the order of each feature: ranks become normal scores, and missing
    values the middle one. A ridge prior copes with features that repeat one another.
    """
    scores = ndtri(features.rank() / (features.count() + 1)).fillna(0)
    scores = scores.loc[:, scores[counts.notna()].nunique() > 1]
    scores.columns = [f"x{i}" for i in range(scores.shape[1])]
    model = RateRegression("count ~ " + " + ".join(scores), coefficient_prior="ridge")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*with no count", DataWarning)
        fit = model.fit(areas[["geometry"]].join(scores).assign(count=counts), seed=seed, progress=False)
    return np.log1p(fit.predict().counts.sel(place=areas.index.to_numpy()).to_numpy()).mean(axis=0)
