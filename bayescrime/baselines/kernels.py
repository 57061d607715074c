"""The two sums that the baselines share: Gaussians over cells, and exponentials over a cell's past."""

import math

import numba
import numpy as np
from numpy.typing import NDArray

from bayescrime.geo.grid import Grid
from bayescrime.prediction.scores import Floats

#: Gaussians are cut at this many standard deviations, which loses 0.01% of their mass.
REACH = 4.0


def spread(grid: Grid, x: Floats, y: Floats, weight: Floats, sd_x: float, sd_y: float) -> Floats:
    """The mass in each cell of weighted Gaussians centred on (x, y). Cut cells get their share by area."""
    size, (west, south) = grid.cell_size, grid.origin
    raster = _rasterise((x - west) / size, (y - south) / size, weight, sd_x / size, sd_y / size, *grid.shape)
    row, column, area = (grid.cells[name].to_numpy() for name in ("row", "column", "area_m2"))
    return raster[row, column] * area / size**2


@numba.njit(cache=True)
def _rasterise(x: Floats, y: Floats, weight: Floats, sd_x: float, sd_y: float, rows: int, columns: int) -> Floats:
    raster, across, up = np.zeros((rows, columns)), np.empty(columns), np.empty(rows)
    for i in range(len(x)):
        left, right = _masses(x[i], sd_x, across)
        bottom, top = _masses(y[i], sd_y, up)
        for row in range(bottom, top):
            strip, mass = raster[row], weight[i] * up[row]
            for column in range(left, right):
                strip[column] += mass * across[column]
    return raster


@numba.njit(cache=True)
def _masses(centre: float, sd: float, out: Floats) -> tuple[int, int]:
    """Write a Gaussian's mass in each unit interval that it reaches, and return their range."""
    first, last = max(0, int(centre - REACH * sd)), min(len(out), int(centre + REACH * sd) + 1)
    scale = 1 / (sd * math.sqrt(2))
    below = math.erf((first - centre) * scale)
    for k in range(first, last):
        above = math.erf((k + 1 - centre) * scale)
        out[k], below = (above - below) / 2, above
    return first, last


@numba.njit(cache=True)
def decayed_past(day: Floats, cell: NDArray[np.intp], rate: float) -> tuple[Floats, Floats]:
    """For each incident, Σ exp(−rate · lag) and Σ lag · exp(−rate · lag) over its cell's earlier incidents.

    ``day`` is sorted. Incidents at the same time are not earlier than each other.
    """
    cells = cell.max() + 1
    total, moment, tied, last = np.zeros(cells), np.zeros(cells), np.zeros(cells), np.zeros(cells)
    totals, moments = np.empty(len(day)), np.empty(len(day))
    for i, c in enumerate(cell):
        if day[i] > last[c]:
            lag = day[i] - last[c]
            fade, before = math.exp(-rate * lag), total[c] + tied[c]
            total[c], moment[c] = fade * before, fade * (moment[c] + lag * before)
            tied[c], last[c] = 0, day[i]
        totals[i], moments[i] = total[c], moment[c]
        tied[c] += 1
    return totals, moments
