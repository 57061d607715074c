"""The part of the diagnostic report that sets each kind of model against its data."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import geopandas as gpd
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bayescrime.prediction.maps.canvas import Canvas
from bayescrime.prediction.maps.layers import Layer, classify
from bayescrime.prediction.maps.legends import diverging_legend
from bayescrime.prediction.maps.sheet import draw_sheet
from bayescrime.prediction.scores import covered
from bayescrime.prediction.wording import Words
from bayescrime.reports import charts

if TYPE_CHECKING:
    from bayescrime.regression.fit import RegressionFit
    from bayescrime.sepp.fit import SEPPFit

type Evidence = tuple[dict[str, Figure], dict[str, Any]]

_RESIDUAL_EDGES = (-2.5, -1.5, 1.5, 2.5)


def regression(fit: "RegressionFit") -> Evidence:
    loo, residuals = fit.loo().rename(columns={"mean": "expected"}), fit.residuals()
    figure, (counts, pit) = charts.panels(["Each area, predicted by the others", "Leave-one-out PIT"], 2, 3.1)
    charts.observed_against_expected(counts, loo, "count")
    charts.uniformity(pit, loo["pit"].to_numpy(), "PIT")
    areas = fit.areas
    by_area = (
        residuals.groupby(level=0).agg(lambda own: own.sum() / np.sqrt(len(own)))
        if fit.spec.period
        else residuals
    )
    figures = {
        "loo": figure,
        "residuals": _residual_map(areas, None, by_area.reindex(areas.index), is_grid=False),
    }
    return figures, {
        "coverage": {prob: covered(loo["pit"], prob).mean() for prob in (0.5, 0.8, 0.95)},
        "elpd": (loo["elpd"].sum(), loo["elpd"].std() * np.sqrt(len(loo))),
        "surprises": loo.assign(residual=residuals).iloc[np.argsort(-residuals.abs().to_numpy())[:5]],
        "moran": fit.moran(),
        "shares": fit.variance_shares(),
    }


def sepp(fit: "SEPPFit") -> Evidence:
    return {}, {}


def _residual_map(
    places: gpd.GeoDataFrame, districts: gpd.GeoDataFrame | None, residuals: pd.Series, *, is_grid: bool
) -> Figure:
    words = Words()
    legend = diverging_legend(
        "Normal score: brown has more crime than expected", tuple(map(words.number, _RESIDUAL_EDGES))
    )
    layer = Layer("Residuals", classify(residuals.to_numpy(), _RESIDUAL_EDGES), legend)
    return draw_sheet(Canvas(places, districts, words, is_grid=is_grid), [layer], room=(8, 5.5))


BY_KIND: dict[str, Callable[[Any], Evidence]] = {"regression": regression, "sepp": sepp}
