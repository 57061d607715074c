"""The measures by which places are compared, and intervals over draws."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from bayescrime.errors import InputError

type By = Literal["rate", "density", "count"]

DAYS_A_YEAR = 365.25
#: A grid cell that the city's edge cuts to less than this share is measured as if it were this large.
#: Otherwise one incident in a sliver would outrank the busiest street.
SMALLEST_CELL = 0.5


@dataclass(frozen=True)
class Measure:
    """What an expected count is divided by: residents, ground or nothing.

    ``exposure`` has one number a place, in thousands of resident-years, km² or ones.
    """

    by: By
    exposure: NDArray
    floor: float = 0.0

    @property
    def scale(self) -> NDArray:
        """What turns each place's count into its level. NaN for a place with no residents or ground."""
        return 1 / np.where(self.exposure > 0, np.maximum(self.exposure, self.floor), np.nan)

    def overall(self, expected: NDArray) -> NDArray:
        """The level of all places together, for each draw of shape (draw, place)."""
        known = (self.exposure > 0) & np.isfinite(expected[0])
        return expected.sum(axis=1, where=known, dtype=float) / self.exposure[known].sum()


def interval(draws: NDArray, prob: float) -> NDArray:
    """Equal-tailed bounds, shape (2, place). Counts get whole bounds; a single draw has none, so NaN."""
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
    return (low + past * (high - low)).T
