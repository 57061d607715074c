import numpy as np
import pandas as pd
import pytest

import bayescrime as bc


def test_totals_generations_and_reports_follow_the_settings(town, rates):
    city = bc.simulate(town, crimes_per_day=60, branching_ratio=0.6, spread_m=10, reporting_rate=rates, seed=0)
    assert len(city.true) / 730 == pytest.approx(60, rel=0.04)
    generations = city.true["generation"].value_counts(normalize=True)
    assert generations[[0, 1, 2]].to_numpy() == pytest.approx(0.4 * 0.6 ** np.arange(3), abs=0.01)
    assert city.true.groupby("district")["reported"].mean().to_numpy() == pytest.approx(rates.to_numpy(), abs=0.025)
    assert (city.true["time"] < "2020-01-11").sum() == pytest.approx(600, rel=0.25)
    assert list(city.reported) == ["time", "geometry"]


def test_totals_can_be_set_by_district(town):
    daily = pd.Series([1, 2, 3, 4, 5, 20], town.index)
    city = bc.simulate(town, crimes_per_day=daily[::-1], branching_ratio=0, seed=0)
    assert city.true.groupby("district").size().to_numpy() == pytest.approx(730 * daily.to_numpy(), rel=0.12)
