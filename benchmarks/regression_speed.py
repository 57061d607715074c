"""Effective samples a second, beside PyMC's HSGP with nutpie, the paper's dense emcee, and GPBoost.

Every tool gets the same simulated map and one core, and is timed in CPU seconds with its compile and without
its imports. GPBoost is not a dependency: install it to include it. Point PYTENSOR_FLAGS=base_compiledir= at
an empty folder, so that no earlier compile is reused.
"""

import time

import emcee
import numpy as np
import pandas as pd
import pymc as pm
from regression_data import OUT, convergence, measured, options, simulated
from scipy import linalg
from scipy.spatial.distance import cdist

from bayescrime.inference import mixing
from bayescrime.regression import RateRegression


def arrays(areas):
    xy = areas.centroid.get_coordinates().to_numpy()
    x = areas.filter(regex=r"^x\d").to_numpy()
    design = np.column_stack([np.ones(len(x)), (x - x.mean(axis=0)) / x.std(axis=0)])
    return (
        (xy - xy.mean(axis=0)) / 1000,
        design,
        areas["count"].to_numpy(),
        np.log(areas["residents"].to_numpy() / 1000),
    )


def ours(areas, settings, sampler="auto"):
    return convergence(RateRegression(**settings).fit(areas, sampler=sampler, seed=1, progress=False))


def hsgp(areas, settings):
    km, design, count, offset = arrays(areas)
    level = np.log(count.sum() / np.exp(offset).sum())
    with pm.Model():
        beta = pm.Normal("beta", np.r_[level, np.zeros(design.shape[1] - 1)], np.r_[2.5, np.ones(design.shape[1] - 1)])
        noise, spatial = pm.LogNormal("noise_sd", -1.4, 0.92), pm.LogNormal("spatial_sd", -0.8, 0.88)
        covariance = spatial**2 * pm.gp.cov.Matern32(2, pm.LogNormal("lengthscale", np.log(15), 1.1))
        mean = design @ beta + offset + pm.gp.HSGP(m=[22, 22], c=1.5, cov_func=covariance).prior("field", X=km)
        if settings["family"] == "gaussian":
            pm.Normal("y", mean, noise, observed=np.log(count))
        else:
            pm.NegativeBinomial("y", mu=pm.math.exp(mean), alpha=noise**-2, observed=count)
        idata = pm.sample(
            1000 if len(km) < 1000 else 500,
            tune=500,
            chains=4,
            cores=1,
            nuts_sampler="nutpie",
            random_seed=1,
            progressbar=False,
            compute_convergence_checks=False,
        )
    names = ["beta", "noise_sd", "spatial_sd", "lengthscale"]
    r_hat, ess, _ = np.hstack([mixing(idata["posterior"][name].values).reshape(3, -1) for name in names])
    diverged = int(idata["sample_stats"]["diverging"].sum())
    return {
        "ok": r_hat.max() <= 1.01 and ess.min() >= 400 and not diverged,
        "r_hat": r_hat.max(),
        "ess": ess.min(),
        "divergences": diverged,
    }


def dense_emcee(areas, settings):
    """The paper's 200 walkers × 1,500 steps on all 16 parameters take too long to run, so this extrapolates.

    The cost of a step is measured on the dense likelihood. The autocorrelation is measured on a standard
    normal of the same dimension, which flatters it.
    """
    km, design, count, offset = arrays(areas)
    squares, gap, start = cdist(km, km, "sqeuclidean"), np.log(count) - offset, time.process_time()
    for _ in range(200):
        root = linalg.cholesky(0.25 * np.exp(-squares / 450) + 0.06 * np.eye(len(km)), lower=True, check_finite=False)
        linalg.solve_triangular(root, gap - design.sum(axis=1), lower=True, check_finite=False)
    seconds, size = 1500 * (time.process_time() - start), design.shape[1] + 3
    ensemble = emcee.EnsembleSampler(200, size, lambda x: -0.5 * (x**2).sum(axis=1), vectorize=True)
    ensemble.run_mcmc(np.random.default_rng(0).normal(size=(200, size)), 10_000)
    return {"ess": 200 * 1000 / ensemble.get_autocorr_time(tol=0).max(), "seconds": seconds}


def gpboost(areas, settings):
    import gpboost

    km, design, count, offset = arrays(areas)
    with measured() as cost:
        model = gpboost.GPModel(
            gp_coords=km,
            cov_function="matern",
            cov_fct_shape=1.5,
            gp_approx="vecchia",
            likelihood=settings["family"],
            num_parallel_threads=1,
        )
        model.fit(y=count, X=design, offset=offset)
    return {"seconds": cost.seconds}


TOOLS = {
    "ours": ours,
    "ours, emcee": lambda areas, settings: ours(areas, settings, "emcee"),
    "ours, emcee again": lambda areas, settings: ours(areas.iloc[12:], settings, "emcee"),
    "HSGP": hsgp,
    "dense emcee": dense_emcee,
    "GPBoost": gpboost,
}
JOBS = {
    ("gaussian", 512): ["ours", "ours, emcee", "ours, emcee again", "HSGP", "dense emcee"],
    ("negative_binomial", 512): ["ours", "HSGP", "GPBoost"],
    ("negative_binomial", 3000): ["ours", "GPBoost", "HSGP"],
}

arguments = options(__doc__, data=False, skip="")
rows = {}
for (family, size), tools in JOBS.items():
    mean_count = 500 if family == "gaussian" else 10
    areas, settings, _ = simulated(
        size,
        np.random.default_rng(size),
        covariates=12,
        family=family,
        mean_count=mean_count,
        kernel="matern32",
    )
    for tool in (tool for tool in tools if tool not in arguments.skip.split(";")):
        with measured() as cost:
            result = TOOLS[tool](areas, settings | {"kernel": "matern32"})
        rows[family, size, tool] = {"seconds": cost.seconds, "peak_gb_so_far": cost.gigabytes} | result
        table = pd.DataFrame.from_dict(rows, orient="index").eval("ess_per_s = ess / seconds")
        table.to_csv(OUT / "speed.csv")
print(table.round(3).to_string())
