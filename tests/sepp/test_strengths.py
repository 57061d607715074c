"""Contagion that differs between districts, against cities that were built so."""

import numpy as np
import pandas as pd
import pytest

import bayescrime as bc

NORTH = list("bdf")


@pytest.fixture(scope="module")
def divided(town, quick):
    """Two unconnected halves, whose cascades both die out in eight days, with ratios of 0.25 and 0.7."""
    halves = [
        bc.simulate(half, crimes_per_day=6, branching_ratio=ratio, decay_days=8 * (1 - ratio), **settings).reported
        for half, ratio, settings in [
            (town.drop(NORTH), 0.25, {"spread_m": 100, "reporting_rate": 1, "seed": 1}),
            (town.loc[NORTH], 0.7, {"spread_m": 65, "reporting_rate": 1, "seed": 2}),
        ]
    ]
    return quick(pd.concat(halves, ignore_index=True), town)


def test_each_district_gets_its_own_branching_ratio(divided):
    contagion = divided.contagion()
    assert contagion.by_district[NORTH].to_numpy() == pytest.approx(0.7, abs=0.08)
    assert contagion.by_district.drop(NORTH).to_numpy() == pytest.approx(0.25, abs=0.08)
    assert "Districts differ" in repr(contagion)
    assert "districts differ" in divided.summary().loc["branching_ratio", "note"]


def test_near_repeats_and_simulated_cities_follow_each_districts_contagion(divided):
    share = divided.near_repeats().groupby("district")["probability"].mean()
    assert share[NORTH].mean() == pytest.approx(0.7, abs=0.08)
    assert share.drop(NORTH).mean() == pytest.approx(0.25, abs=0.08)
    assert all(check.ok for check in divided.model_checks())


def test_a_saved_fit_keeps_the_districts_apart(divided, tmp_path):
    loaded = bc.load(divided.save(tmp_path / "fit.nc"))
    assert loaded.contagion().by_district.equals(divided.contagion().by_district)
    assert np.array_equal(loaded.forecast(7).expected, divided.forecast(7).expected)


def test_strengths_are_found_only_where_they_exist_and_never_move_the_reporting_rates(town, quick):
    """Hiding more of the north's crimes than the rates admit weakens its reports' contagion by that factor."""
    told = bc.Reporting.known(pd.Series(0.8, town.index))
    city = bc.simulate(town, crimes_per_day=25, branching_ratio=0.7, reporting_rate=0.8, seed=3)
    assert quick(city.reported, town, draws=50, reporting=told).contagion().by_district is None

    reports = city.true[city.true["reported"]]
    hidden = reports["district"].isin(NORTH) & (np.random.default_rng(0).random(len(reports)) > 0.25)
    fit = quick(reports[~hidden], town, draws=50, reporting=told)
    strengths = pd.Series(fit.strengths, town.index)
    assert strengths[NORTH].mean() / strengths.drop(NORTH).mean() == pytest.approx(0.25, rel=0.3)
    assert (fit.draws("reporting_rate") == 0.8).all()
    dark = fit.dark_figure().loc[town.index]
    assert (dark["true"] / dark["reported"]).to_numpy() == pytest.approx(1 / 0.8, rel=0.02)
