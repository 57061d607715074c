"""Equal-tailed intervals over draws, which lie along the first axis."""

import numpy as np
from numpy.typing import NDArray

from bayescrime.errors import InputError


def interval(draws: NDArray, prob: float = 0.95) -> dict[str, NDArray]:
    """The `mean`, and the `lower` and `upper` bounds."""
    lower, upper = bounds(draws.reshape(len(draws), -1), prob).reshape(2, *draws.shape[1:])
    return {"mean": draws.mean(axis=0), "lower": lower, "upper": upper}


def bounds(draws: NDArray, prob: float) -> NDArray:
    """Shape (2, place), for draws (draw, place). Counts get whole bounds; a single draw has none, so NaN."""
    if not 0 < prob < 1:
        raise InputError(f"prob={prob!r} is not between 0 and 1. For a 95% interval, pass prob=0.95.")
    n, places = draws.shape
    if n == 1:
        return np.full((2, places), np.nan)
    tails = np.array([1 - prob, 1 + prob]) / 2
    # Sorting contiguous rows is vectorised, and several times faster than np.quantile down the columns.
    ordered = np.array(draws.T, order="C")
    ordered.sort()
    if draws.dtype.kind in "iu":
        return ordered[:, np.ceil(np.round(tails * n, 9)).astype(int).clip(1) - 1].T
    below, past = np.divmod(tails * (n - 1), 1)
    low, high = ordered[:, below.astype(int)], ordered[:, np.minimum(below.astype(int) + 1, n - 1)]
    return np.where(np.isnan(ordered[:, -1]), np.nan, (low + past * (high - low)).T)
