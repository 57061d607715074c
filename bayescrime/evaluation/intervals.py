"""Intervals for scores that are pooled over a series of windows."""

import numpy as np
from scipy import stats

from bayescrime.prediction.scores import Floats

#: Long series are cut into about this many batches of neighbouring windows.
BATCHES = 13


def pooled(
    totals: Floats, weights: Floats, overlap: int = 1, prob: float = 0.95, *, together: bool = False
) -> tuple[Floats, Floats, Floats]:
    """Σ totals / Σ weights down the windows, with its lower and upper bounds. Shapes are (window, score).

    Neighbouring windows are alike, so the standard error is from batches of them, each at least twice as
    long as the ``overlap`` of windows that share days; the quantile is Student's. With fewer than two
    batches the bounds are NaN. ``together`` widens them to hold for all the scores at once.
    """
    weight = np.where(weights.sum(axis=0) > 0, weights.sum(axis=0), np.nan)
    estimate = totals.sum(axis=0) / weight
    batches = min(BATCHES, len(totals) // (2 * overlap if overlap > 1 else 1))
    if batches < 2:
        return estimate, estimate * np.nan, estimate * np.nan
    starts = np.arange(batches) * len(totals) // batches
    with np.errstate(invalid="ignore"):  # an infinite log score has no interval
        residuals = np.add.reduceat(totals - estimate * weights, starts) / weight
    length = np.linalg.norm(residuals, axis=0)
    quantile = stats.t.ppf((1 + prob) / 2, batches - 1)
    if together:
        rng = np.random.default_rng(0)
        largest = np.abs(rng.normal(size=(4000, batches)) @ (residuals / np.maximum(length, 1e-12))).max(axis=1)
        quantile = np.quantile(largest / np.sqrt(rng.chisquare(batches - 1, 4000) / (batches - 1)), prob)
    margin = quantile * length * np.sqrt(batches / (batches - 1))
    return estimate, estimate - margin, estimate + margin
