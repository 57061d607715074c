"""How much a fit leans on its priors."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from numpy.typing import NDArray
from scipy.special import softmax

#: Kallioinen, Paananen, Bürkner and Vehtari (2024) call a posterior sensitive above this.
SENSITIVE = 0.05
_POWER = 1.01


def prior_sensitivity(
    posteriors: Mapping[str, NDArray], priors: Mapping[str, NDArray], log_prior: NDArray
) -> pd.DataFrame:
    """For each parameter, the ``sensitivity`` of its draws (chain, draw) to power-scaling the prior.

    ``width`` is the posterior's central 80% range as a share of the prior's, measured on the prior's own
    probability scale so that it does not depend on the parameter's units.
    """
    down, up = (softmax((power - 1) * log_prior) for power in (1 / _POWER, _POWER))
    rows = {}
    for name, prior in priors.items():
        draws = posteriors[name]
        low, high = np.searchsorted(np.sort(prior), np.quantile(draws, [0.1, 0.9])) / len(prior)
        sensitivity = array_stats.power_scale_sense(draws, down, up, 1 / _POWER, _POWER) if np.ptp(draws) else 0
        rows[name] = {"sensitivity": float(sensitivity), "width": (high - low) / 0.8}
    table = pd.DataFrame.from_dict(rows, orient="index")
    return table.assign(sensitive=table["sensitivity"] > SENSITIVE)
