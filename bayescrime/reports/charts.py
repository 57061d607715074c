"""The plots of the diagnostic report. Each takes plain numbers and returns a figure."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from numpy.typing import NDArray
from scipy import stats

from bayescrime.prediction.maps.legends import ALARM, INK, MUTED
from bayescrime.prediction.wording import Words, short

BLUE, BAND = "#1f5f99", "#cfdce8"
#: Okabe and Ito's colours, which colour-blind readers can tell apart.
_CHAINS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
_WIDTH = 9.0


def panels(titles: list[str], columns: int = 4, height: float = 1.6) -> tuple[Figure, Iterator[Axes]]:
    """A figure with one plain, titled panel for each title. Fixed margins cost less than a layout engine."""
    rows = -(-len(titles) // columns)
    figure = Figure((_WIDTH, rows * height))
    labelled = height > 2
    left, below = (0.7, 0.5) if labelled else (0.38, 0.28)
    width = _WIDTH / columns
    for i, title in enumerate(titles):
        row, column = divmod(i, columns)
        box = (
            column * width + left,
            (rows - 1 - row) * height + below,
            width - left - 0.12,
            height - below - 0.3,
        )
        axes = figure.add_axes(tuple(box / np.tile(figure.get_size_inches(), 2)))
        axes.set_title(_fitted(title, int(14 * width) - 5), size=8.5, loc="left", y=1, color=INK, parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[:].set(color=MUTED, linewidth=0.6)
        axes.tick_params(which="both", labelsize=7.5, colors=MUTED, length=2, width=0.6)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(5 if labelled else 3))
            axis.label.set(size=8, color=MUTED)
            axis.offsetText.set_fontsize(7)
    return figure, iter(figure.axes)


def ranks(draws: Mapping[str, NDArray]) -> Figure:
    """A histogram of each chain's ranks among all the draws, for arrays of shape (chain, draw)."""
    figure, grid = panels(list(draws))
    for axes, values in zip(grid, draws.values(), strict=True):
        rank = stats.rankdata(values).reshape(values.shape) / values.size
        bins = np.linspace(0, 1, min(20, values.shape[1]) + 1)
        counts = np.array([np.histogram(chain, bins)[0] for chain in rank])
        top = max(1.1 * counts.max(), 1.8 * counts.mean())
        for chain, count in enumerate(counts):
            axes.stairs(chain + count / top, bins, baseline=chain, fill=True, color=_CHAINS[chain % 6], alpha=0.8)
        axes.hlines(np.arange(len(counts)) + counts.mean() / top, 0, 1, INK, lw=0.5, linestyles=":")
        axes.set(xticks=[0, 0.5, 1], yticks=[], xlim=(0, 1), ylim=(0, len(counts)))
    return figure


def autocorrelation(draws: Mapping[str, NDArray]) -> Figure:
    figure, grid = panels(list(draws))
    for axes, values in zip(grid, draws.values(), strict=True):
        for chain, correlation in enumerate(array_stats.autocorr(values)):
            axes.plot(correlation[:30], color=_CHAINS[chain % 6], lw=0.9)
        axes.axhline(0, color=MUTED, lw=0.5)
        axes.set_ylim(-0.25, 1)
    return figure


def energy(values: NDArray) -> Figure:
    """The spread of the energy beside that of its steps, for energies of shape (chain, draw)."""
    figure, [axes] = panels(["Energy"], columns=2, height=2.2)
    centred, steps = (values - values.mean(axis=1, keepdims=True)).ravel(), np.diff(values).ravel()
    reach = np.quantile(np.abs(np.r_[centred, steps]), 0.998)
    bins = np.linspace(-reach, reach, 40)
    axes.stairs(np.histogram(centred, bins, density=True)[0], bins, fill=True, color=BAND, label="all draws")
    axes.stairs(np.histogram(steps, bins, density=True)[0], bins, color=BLUE, label="from one draw to the next")
    axes.set(yticks=[], xlabel="energy, less its mean")
    axes.legend(frameon=False, fontsize=7.5, loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def prior_and_posterior(priors: Mapping[str, NDArray], posteriors: Mapping[str, NDArray]) -> Figure:
    """Both densities, each scaled to its peak. Quantities that span decades get a log axis."""
    figure, grid = panels(list(priors))
    for axes, name in zip(grid, priors, strict=True):
        pair = priors[name].ravel(), posteriors[name].ravel()
        low, high = np.quantile(pair[0], [0.02, 0.98])
        low, high = min(low, np.quantile(pair[1], 0.002)), max(high, np.quantile(pair[1], 0.998))
        logged = min(map(np.min, pair)) > 0 and high > 30 * low and high > 5
        for values, fill in zip(pair, (True, False), strict=True):
            x, density, _ = array_stats.kde(np.log(values) if logged else values, grid_len=256)
            x, density = np.exp(x) if logged else x, density / density.max()
            if fill:
                axes.fill_between(x, density, color=BAND, lw=0)
            else:
                axes.plot(x, density, color=BLUE, lw=1.1)
        if logged:
            _log_axis(axes, "x")
        axes.set(xlim=(low, high), ylim=(0, 1.05), yticks=[])
    return figure


def uniformity(axes: Axes, values: NDArray, label: str) -> None:
    """How far values that should be uniform are from it, in the band that a KS test at 5% allows."""
    grid = np.linspace(0, 1, 401)
    limit = stats.kstwobign.isf(0.05) / np.sqrt(len(values))
    axes.axhspan(-limit, limit, color=BAND, lw=0)
    axes.margins(y=0.25)
    axes.axhline(0, color=MUTED, lw=0.5)
    axes.plot(grid, np.searchsorted(np.sort(values), grid, side="right") / len(values) - grid, color=BLUE, lw=1.2)
    axes.set(xlabel=label, ylabel="share below, less uniform", xlim=(0, 1))


def observed_against_expected(axes: Axes, table: pd.DataFrame, label: str) -> None:
    """Observations on their intervals, from columns ``observed``, ``expected``, ``lower`` and ``upper``."""
    axes.vlines(table["expected"], table["lower"], table["upper"], BAND, lw=1.5)
    _observations(axes, table["expected"], table)
    axes.plot(*2 * [[table["expected"].min(), table["expected"].max()]], color=MUTED, lw=0.5)
    if table["expected"].min() >= 0 and table["expected"].max() > 20 * table["expected"].quantile(0.1):
        _log_axis(axes, "x", linear_below=1)
        _log_axis(axes, "y", linear_below=1)
        axes.set_ylim(bottom=-0.2)
    axes.set(xlabel=f"expected {label}", ylabel=f"observed {label}")


def series(axes: Axes, table: pd.DataFrame, label: str) -> None:
    """Observations by date, in their band."""
    axes.fill_between(table.index, table["lower"], table["upper"], color=BAND, lw=0)
    axes.plot(table.index, table["expected"], color=MUTED, lw=0.7)
    _observations(axes, table.index, table)
    axes.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=8))
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    axes.set_ylabel(label)


def ratios(axes: Axes, table: pd.DataFrame, label: str) -> None:
    """Observations over their expectations, with the simulated ranges, for a few named rows."""
    table = table.div(table["expected"].where(table["expected"] > 0), axis=0)
    position = np.arange(len(table))
    axes.vlines(position, table["lower"], table["upper"], BAND, lw=7)
    axes.axhline(1, color=MUTED, lw=0.5)
    _observations(axes, position, table)
    axes.set_xticks(position, map(str, table.index))
    axes.set(xlabel=label, ylabel="observed ÷ simulated", xlim=(-0.5, len(table) - 0.5))


def _fitted(title: str, letters: int) -> str:
    """The title, or if that is too long, as much as fits of the term inside its brackets."""
    return short(title if len(title) <= letters else title.partition("[")[2][:-1] or title, letters)


def _observations(axes: Axes, x: pd.Series | pd.Index | NDArray, table: pd.DataFrame) -> None:
    """Blue dots inside their intervals, and red crosses outside."""
    inside = table["observed"].between(table["lower"], table["upper"]).to_numpy()
    size = 12 if len(table) < 200 else 5
    axes.scatter(x[inside], table["observed"][inside], size, BLUE, linewidths=0, zorder=3)
    axes.scatter(x[~inside], table["observed"][~inside], 1.5 * size, ALARM, marker="x", linewidths=0.8, zorder=3)


def _log_axis(axes: Axes, which: str, linear_below: float | None = None) -> None:
    set_scale, axis = (axes.set_xscale, axes.xaxis) if which == "x" else (axes.set_yscale, axes.yaxis)
    if linear_below:
        set_scale("symlog", linthresh=linear_below, linscale=0.4)
    else:
        set_scale("log")
        axis.set_major_locator(LogLocator(numticks=4))
    axis.set_major_formatter(lambda value, _: Words().number(value))
    axis.set_minor_locator(NullLocator())
