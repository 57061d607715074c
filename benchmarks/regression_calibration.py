"""How often 95% intervals hold the truth, over simulated maps whose scales and counts all differ."""

import warnings

import numpy as np
import pandas as pd
from regression_data import OUT, options, simulated

from bayescrime.errors import FitWarning
from bayescrime.intervals import interval
from bayescrime.parallel import run_jobs
from bayescrime.regression import RateRegression


def holds(draws, truth):
    ends = interval(draws)
    return np.mean((ends["lower"] <= truth) & (truth <= ends["upper"]))


def one_map(family, seed):
    warnings.simplefilter("ignore", FitWarning)
    rng = np.random.default_rng([seed, len(family)])
    ranges = {"noise_sd": (0.1, 0.6), "spatial_sd": (0.2, 1.0), "lengthscale_m": (5_000, 80_000)}
    scales = {name: np.exp(rng.uniform(*np.log(ends))) for name, ends in ranges.items()}
    mean_count = 5_000 if family == "gaussian" else np.exp(rng.uniform(np.log(0.5), np.log(50)))
    size = int(rng.integers(50, 200))
    areas, settings, beta = simulated(size, rng, covariates=3, family=family, mean_count=mean_count, **scales)
    fit = RateRegression(**settings).fit(areas, seed=seed, progress=False)
    row = {
        "family": family,
        "low_counts": mean_count < 2,
        "coefficients": holds(fit.draws("beta")[:, 1:], beta),
    }
    row |= {name: holds(fit.draws(name), value) for name, value in scales.items()}
    if family != "gaussian":
        row["expected_counts"] = holds(fit.predict().expected.values, areas["truth"].to_numpy())
    return row | {"passed": fit.diagnose().ok, "no_misfit": all(check.ok for check in fit.model_checks())}


if __name__ == "__main__":
    arguments = options(__doc__, data=False, maps=200, jobs=1)
    families = ("gaussian", "poisson", "negative_binomial")
    jobs = [(family, seed) for family in families for seed in range(arguments.maps)]
    table = pd.DataFrame(run_jobs(one_map, jobs, n_jobs=arguments.jobs))
    table.to_csv(OUT / "calibration.csv")
    print(table.drop(columns="low_counts").groupby("family").mean().round(3).to_string())
    low = table[table.pop("low_counts")].groupby("family")
    print(f"\nMaps with a typical count under 2:\n{low.mean().assign(maps=low.size()).round(3).to_string()}")
