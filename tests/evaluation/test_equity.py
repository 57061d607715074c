import io

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from bayescrime.errors import DataWarning, InputError
from bayescrime.evaluation import equity_audit
from bayescrime.prediction import Prediction

SQUARES = [shapely.box(1000 * k, 0, 1000 * (k + 1), 1000) for k in range(6)]
PLACES = gpd.GeoDataFrame({"district": ["$a$", "$a$", "$a$", "b", "b", "c"]}, geometry=SQUARES, crs=32618)


def predict(draws, of="true"):
    return Prediction(PLACES, np.array(draws, float), sample_counts=None, of=of)


@pytest.fixture(scope="module")
def audit():
    """Two days and two hotspots. Truly they are places 0 and 1, then 0 and 3."""
    truths = [pd.Series([9, 8, 1, 4, 3, 2]), pd.Series([9, 1, 1, 7, 3, 2])[::-1]]
    forecasts = [predict([5, 0, 0, 6, 0, 0]), predict([0, 0, 0, 6, 5, 0])]
    return equity_audit({"biased": forecasts, "right": [predict(t.sort_index()) for t in truths]}, truths, top=2)


def test_every_measure_on_a_worked_example(audit):
    expected = pd.DataFrame(
        {
            "true_hotspots": [1.5, 0.5, 0],
            "selected": [0.5, 1.5, 0],
            "excess": [-1.0, 1, 0],
            "relative": [1 / 3, 3, np.nan],
            "relative_by_case": [0.25, 2, 1],
            "none_true": [0, 0.5, 1],
            "selected_anyway": [0, 0.5, 0],
            "threshold": [9, 3.5, np.nan],
        }
    )
    pd.testing.assert_frame_equal(audit.table().loc["biased"].reset_index(drop=True), expected)
    assert audit.summary().to_numpy() == pytest.approx(np.array([[0.5, 1, 1, 23 / 33], [1, 0, 0, 1]]))


def test_against_a_posterior_each_draw_is_a_case():
    posterior = predict(np.random.default_rng(0).gamma([5, 5, 5, 4, 4, 4], size=(400, 6)))
    choices = {"plain": posterior, "balanced": posterior.hotspots(top=3, balance=True)}
    table = equity_audit(choices, posterior, top=3).table()
    chance = posterior.hotspots(top=3).probability.groupby(PLACES["district"]).sum()
    assert table.loc["plain", "true_hotspots"].to_numpy() == pytest.approx(chance.to_numpy())
    assert table.loc["plain", "selected"].tolist() == [3, 0, 0]
    assert table.loc["balanced", "selected"].tolist() == [2, 1, 0]


@pytest.mark.parametrize("measure", ["excess", "relative", "threshold", "selected_anyway"])
def test_plots_show_names_as_text(audit, measure):
    figure = audit.plot(measure)
    figure.savefig(io.BytesIO())
    label = figure.axes[0].get_yticklabels()[0]
    assert (label.get_text(), label.get_parse_math()) == ("$a$", False)


def test_reports_are_no_truth_and_mismatches_are_refused():
    forecast = predict([6, 5, 4, 3, 2, 1], of="reported")
    with pytest.warns(DataWarning, match="under-reporting"):
        equity_audit({"a": forecast}, forecast, top=2)
    with pytest.raises(InputError, match="same places"):
        equity_audit({"a": forecast}, pd.Series([1, 2, 3]), top=2)
    with pytest.raises(InputError, match="3 hotspots, but top=2"):
        equity_audit({"a": forecast.hotspots(top=3)}, pd.Series(range(6)), top=2)
    with pytest.raises(InputError, match="one column"):
        equity_audit({"a": forecast}, PLACES, top=2)
    with pytest.raises(InputError, match="missing"):
        equity_audit({"a": forecast}, pd.Series([1, 2, 3, 4, 5, np.nan]), top=2)
