"""The grid as plain arrays, and the reports on it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import ndtr

from bayescrime import io
from bayescrime.errors import InputError
from bayescrime.geo import Grid
from bayescrime.io.periods import parse_bound, window
from bayescrime.prediction.forecaster import DAY
from bayescrime.sepp.rounding import unrounded
from bayescrime.sepp.spreading import spread

MAX_EVENTS = 5_000_000
MAX_YEARS = 40
MIN_EVENTS = 20
MIN_DAYS = 28
_TICKS = {"day": DAY, "hour": pd.Timedelta(hours=1), "exact": pd.Timedelta(minutes=1)}


class City:
    """Arrays over the grid's parts, the pieces of cells within one district."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.cell = grid.parts["place"].to_numpy()
        self.district = grid.part_district
        self.row, self.column = (grid.cells[name].to_numpy()[self.cell] for name in ("row", "column"))
        self.square = self.row * grid.shape[1] + self.column
        self.share = grid.parts["area_m2"].to_numpy() / grid.cell_size**2
        self.n_parts, self.n_districts = len(self.cell), len(grid.districts)

    @cached_property
    def _membership(self) -> sp.csr_array:
        entries = np.ones(self.n_parts, np.float32), (self.district, np.arange(self.n_parts))
        return sp.csr_array(entries, (self.n_districts, self.n_parts))

    def by_district(self, values: np.ndarray) -> np.ndarray:
        """Sums (district, ...) of values (part, ...)."""
        return (self._membership @ values.reshape(self.n_parts, -1)).reshape(-1, *values.shape[1:])

    def spread(self, events: "Events", weights: np.ndarray, width_m: float) -> np.ndarray:
        """The events' `weights` (event, n), spread by a Gaussian, that fall in each part: (part, n)."""
        weights = np.ascontiguousarray(weights, np.float32)
        cells = spread(events.x, events.y, weights, width_m / self.grid.cell_size, self.grid.shape)
        return cells[self.square] * self.share[:, None].astype(np.float32)

    def steps(self, width_m: float, size: int) -> np.ndarray:
        """The chance of moving 0, 1, ... cells along an axis, by a Gaussian step from anywhere in a cell."""
        width = width_m / self.grid.cell_size
        z = -np.abs(np.arange(-1, size + 1)) / width
        chances = np.diff(width * (z * ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)), 2)
        chances[0] += 1
        return chances[chances > 1e-5]

    def blur(self, amounts: np.ndarray, width_m: float) -> np.ndarray:
        """Where amounts (part,) land after a Gaussian step."""
        from scipy.ndimage import convolve1d

        raster = np.bincount(self.square, amounts, np.prod(self.grid.shape)).reshape(self.grid.shape)
        half = self.steps(width_m, max(self.grid.shape))
        for axis in (0, 1):
            raster = convolve1d(raster, np.r_[half[:0:-1], half], axis, mode="constant")
        return raster.ravel()[self.square] * self.share


@dataclass(frozen=True, eq=False)
class Events:
    """Reports in time order, from `start` to `days` later.

    `day` is the start of each one's tick, the resolution of the clock in days. `x` and `y` are in cells.
    """

    start: pd.Timestamp
    days: float
    tick: float
    day: np.ndarray
    x: np.ndarray
    y: np.ndarray
    part: np.ndarray

    @classmethod
    def of(
        cls, placed: pd.DataFrame, grid: Grid, start: pd.Timestamp, end: pd.Timestamp, tick: pd.Timedelta
    ) -> Self:
        """From `geo.place_incidents`' rows in that window."""
        district = placed["district"].to_numpy()
        x, y = unrounded(placed[["x", "y"]].to_numpy(), district, grid.districts, grid.cell_size / 10).T
        return cls(
            start,
            (end - start) / DAY,
            tick / DAY,
            ((placed["time"].dt.floor(tick) - start) / DAY).to_numpy(copy=True),
            (x - grid.origin[0]) / grid.cell_size,
            (y - grid.origin[1]) / grid.cell_size,
            grid.part_of(x, y, district),
        )

    def __len__(self) -> int:
        return len(self.day)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return replace(self, day=self.day[rows], x=self.x[rows], y=self.y[rows], part=self.part[rows])

    def between(self, first: float, last: float) -> Self:
        """Those whose tick starts on or after day `first` and before day `last`."""
        return self[slice(*np.searchsorted(self.day, np.array([first, last]) - 1e-7))]

    @property
    def age(self) -> np.ndarray:
        """Days from the end of each one's tick to the end of the window."""
        return (self.days - self.day - self.tick).clip(min=0)


def choose_window(times: pd.Series, start: Any, end: Any) -> tuple[pd.Timestamp, pd.Timestamp, pd.Timedelta]:
    """The period to fit, in whole ticks, and the tick. By default it is all the data but stray dates."""
    times = times[window(times, start, end)]
    resolution = io.time_resolution(times)
    if resolution == "month":
        raise InputError(
            "These incidents are dated by month only, and near repeats play out over days, so contagion cannot be "
            "fitted. Count them by area with count_incidents and use RateRegression."
        )
    tick = _TICKS[resolution]
    # Exports often hold a few crimes reported years late. They would make the years between look empty.
    early, late = times.quantile([0.01, 0.99])
    margin = DAY * min(max((late - early) / DAY * max(0.05, 15 / len(times)), 14), 365 * MAX_YEARS)
    usual = times[times.between(early - margin, late + margin)]
    first = usual.min().floor("D") if start is None else parse_bound(start, "start").ceil(tick)
    last = usual.max().floor("D") + DAY if end is None else parse_bound(end, "end").ceil(tick)
    days = (last - first) / DAY
    if not MIN_DAYS <= days <= MAX_YEARS * 365.25:
        raise InputError(
            f"The period runs for {days:,.0f} days, from {first:%Y-%m-%d} to {last:%Y-%m-%d}. A fit takes from "
            f"{MIN_DAYS} days to {MAX_YEARS} years. Check the dates, or choose a period with start= and end=."
        )
    if not MIN_EVENTS <= len(times) <= MAX_EVENTS:
        raise InputError(
            f"The period holds {len(times):,} incidents. A fit takes from {MIN_EVENTS} to {MAX_EVENTS:,}. "
            "Choose another with start= and end=."
        )
    for name, empty in [("start", usual.min() - first), ("end", last - usual.max())]:
        if empty > 2 * margin + 14 * DAY and len(usual) == len(times):
            raise InputError(
                f"{name}= adds {empty.days:,} days without any incident, which would be read as days without "
                f"crime. The data run from {times.min():%Y-%m-%d} to {times.max():%Y-%m-%d}."
            )
    return first, last, tick
