"""A lengthscale with two modes: the share of draws in the short one, against a dense grid of the posterior."""

import numpy as np
import pandas as pd
from regression_data import OUT, nsw_postcodes, options
from scipy import special
from scipy.spatial.distance import cdist

from bayescrime.regression import RateRegression


def grid_posterior(fit, lengthscales):
    """The marginal posterior of the log lengthscale, by an eigendecomposition for each and a sum over the sds."""
    setup, sds = fit.setup, np.geomspace(0.02, 8, 70)
    noise_sds = np.geomspace(0.1, 0.8, 70)
    centred = np.log(setup.count) - setup.offset - setup.standard @ setup.coefficients.mean
    columns, prior = np.column_stack([setup.standard, centred]), setup.coefficients.precision({})

    def log_prior(name, values):
        return fit.priors[name].distribution.logpdf(values) + np.log(values)

    logs = []
    for lengthscale in lengthscales:
        values, vectors = np.linalg.eigh(np.exp(-0.5 * (cdist(setup.xy, setup.xy) / lengthscale) ** 2))
        variance = noise_sds[:, None, None] ** 2 + sds[:, None] ** 2 * (values + 1e-6)
        turned = vectors.T @ columns
        products = (turned[:, :, None] * turned[:, None]).reshape(len(turned), -1)
        gram = (1 / variance @ products).reshape(70, 70, len(prior) + 1, -1)
        gram[..., :-1, :-1] += prior
        pivots = np.linalg.cholesky(gram).diagonal(axis1=2, axis2=3)
        evidence = -0.5 * (np.log(variance).sum(axis=2) + pivots[..., -1] ** 2) - np.log(
            pivots[..., :-1]
        ).sum(axis=2)
        logs.append(
            special.logsumexp(
                evidence + log_prior("noise_sd", noise_sds)[:, None] + log_prior("spatial_sd", sds)
            )
        )
    return special.softmax(logs + log_prior("lengthscale_m", lengthscales))


arguments = options(__doc__, seeds=5)
lengthscales, rows = np.geomspace(1e3, 5e6, 90), {}
areas, settings = nsw_postcodes(arguments.data, "dv_assault")
# Each prior on the lengthscale shifts weight between the same two modes.
for belief in [None, (1_000, 100_000), (1_500, 50_000), (2_000, 40_000)]:
    priors = belief and {"lengthscale_m": belief}
    model = RateRegression(**settings, family="gaussian", kernel="squared_exponential", priors=priors)
    fits = [model.fit(areas, seed=seed, progress=False) for seed in range(arguments.seeds)]
    posterior = grid_posterior(fits[0], lengthscales)
    peaks = np.flatnonzero((posterior[1:-1] > posterior[:-2]) & (posterior[1:-1] > posterior[2:])) + 1
    valley = peaks[0] + posterior[peaks[0] : peaks[-1] + 1].argmin()
    shares = [(fit.draws("lengthscale_m") < lengthscales[valley]).mean() for fit in fits]
    rows[str(belief)] = {
        "modes_km": (lengthscales[peaks] / 1000).round().tolist(),
        "exact_share": posterior[:valley].sum() + posterior[valley] / 2,
        "least": min(shares),
        "most": max(shares),
        "passed": sum(fit.diagnose().ok for fit in fits),
    }
table = pd.DataFrame.from_dict(rows, orient="index")
table.to_csv(OUT / "modes.csv")
print(table.round(4).to_string())
