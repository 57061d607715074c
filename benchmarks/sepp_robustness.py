"""The latent model on records as the police keep them, and its test for change.

    python benchmarks/sepp_robustness.py

Each simulated city is fitted as it is, and again after each alteration. Only posterior means are compared, so
each fit is one short chain.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sepp_calibration import DAYS, kept, make_city

import bayescrime as bc


def alter(number, branching):
    city, _, rng = make_city(100 + number, branching, crimes_per_day=50, spread_m=150, decay_days=4)
    reports = city.true[city.true["reported"]]
    survey = city.survey(seed=number).assign(respondents=2000, population=50_000)
    extras = {"respondents": "respondents", "population": "population", "recall": "182D"}
    reporting = bc.Reporting.from_survey(survey, reported="reported", victims="victims", **extras)

    def fit(incidents):
        return bc.LatentSEPP(reporting=reporting).fit(
            incidents, city.districts, draws=200, chains=1, seed=1, progress=False
        )

    plain = fit(reports)
    coarse = fit(reports.assign(time=reports["time"].dt.floor("D")).set_geometry(reports.set_precision(100)))
    heaped = fit(
        reports.set_geometry(reports.geometry.where(rng.random(len(reports)) > 0.05, reports.geometry.iloc[0]))
    )
    # Points trade places within their district, and all get other times.
    elsewhere = reports.groupby("district").geometry.transform(lambda points: rng.permutation(points.to_numpy()))
    times = city.start + pd.to_timedelta(rng.uniform(0, 500, len(reports)), "D")
    moved = fit(reports.assign(time=times).set_geometry(elsewhere, crs=reports.crs))

    middle, busiest = city.start + pd.Timedelta(days=DAYS // 2), reports["district"].mode()[0]
    risen = (reports["district"] == busiest) & (reports["time"] >= middle)
    change = fit(reports[risen | (rng.random(len(reports)) < 1 / 1.3)]).change((None, middle), (middle, None))
    return {
        "branching_ratio": plain.draws("branching_ratio").mean(),
        "moved_by_rounding": coarse.draws("branching_ratio").mean() - plain.draws("branching_ratio").mean(),
        "spread_m": plain.draws("spread_m").mean(),
        "spread_m_with_one_busy_address": heaped.draws("spread_m").mean(),
        "rates_identical": np.array_equal(plain.draws("reporting_rate"), moved.draws("reporting_rate")),
        "planted_ratio": change.loc[busiest, "ratio"],
        "planted_probability": change.loc[busiest, "probability"],
        "planted_found": bool(change.loc[busiest, "rose"]),
        "others_flagged": change["rose"].drop(busiest).mean(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out/sepp-robustness"))
    out = parser.parse_args().out
    warnings.simplefilter("ignore", bc.FitWarning)
    warnings.simplefilter("ignore", bc.DataWarning)
    rows = [kept(out / f"{n}.json", alter, n, ratio) for n, ratio in enumerate([0.2, 0.35, 0.5, 0.65])]
    table = pd.DataFrame(rows).astype(float)
    print(table.T.assign(mean=table.mean()).round(3).to_string())


if __name__ == "__main__":
    main()
