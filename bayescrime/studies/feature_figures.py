"""Figures of the studies of places, mobility and routines."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import geopandas as gpd
import matplotlib
import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from bayescrime.evaluation.plots import COLOURS, STYLE


@matplotlib.rc_context(STYLE)
def importance_figure(
    ranked: pd.DataFrame, groups: Mapping[str, Sequence[str]], curves: Mapping[str, pd.Series]
) -> Figure:
    """See `FeatureStudy.plot_features`."""
    figure = Figure((11, 5.5), layout="constrained")
    halves = figure.add_gridspec(1, 2, width_ratios=[5, 6])
    left, right = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])
    palette = dict(zip(groups, cycle(COLOURS)))
    colour = {column: palette[name] for name, columns in groups.items() for column in columns}
    axes = left.subplots()
    boxes = axes.boxplot(
        ranked.to_numpy(),
        orientation="horizontal",
        patch_artist=True,
        showfliers=False,
        medianprops={"color": "white"},
    )
    for box, name in zip(boxes["boxes"], ranked, strict=True):
        box.set(color=colour[name])
    axes.set_yticks(np.arange(ranked.shape[1]) + 1, list(ranked))
    axes.invert_yaxis()
    axes.set(xlabel=f"Share of importance, over {len(ranked)} samples of the areas", xlim=(0, None))
    axes.legend([Patch(color=own) for own in palette.values()], list(palette), frameon=False, loc="lower right")
    left.suptitle("What the model leans on")
    panels = right.subplots(2, 3, sharey=True)
    for panel, (name, curve) in zip(panels.flat, curves.items(), strict=False):
        panel.plot(curve, marker=".", color=colour[name])
        panel.set_xlabel(name)
        panel.locator_params("x", nbins=4)
    for panel in panels.flat[len(curves) :]:
        panel.remove()
    right.supylabel("Mean predicted log(1 + count)", size=9)
    right.suptitle("Partial dependence: associations, not causes")
    return figure


@matplotlib.rc_context(STYLE)
def error_figure(errors: Mapping[str, gpd.GeoDataFrame]) -> Figure:
    """See `FeatureStudy.plot_errors`."""
    columns = min(len(errors), 2 if len(errors) == 4 else 3)
    rows = -(-len(errors) // columns)
    figure = Figure((4.2 * columns + 1.2, 4.4 * rows), layout="constrained")
    panels = figure.subplots(rows, columns, squeeze=False, subplot_kw={"frameon": False, "xticks": [], "yticks": []})
    scale = ScalarMappable(BoundaryNorm([-1.5, -1, -0.5, 0.5, 1, 1.5], 256, extend="both"), "RdBu_r")
    for panel, (name, areas) in zip(panels.flat, errors.items(), strict=False):
        areas.plot(ax=panel, color=scale.to_rgba(areas["error"].to_numpy()), edgecolor="0.6", linewidth=0.1)
        close = (areas["error"].abs() < 0.5).sum()
        panel.set(title=f"{name}: {close:,} of {len(areas):,} within 0.5", xlabel="", ylabel="")
    figure.colorbar(scale, ax=panels, shrink=0.6, label="Observed minus predicted log(1 + count)")
    return figure


@matplotlib.rc_context(STYLE)
def routine_figure(curves: pd.DataFrame, summary: pd.Series, coefficients: pd.DataFrame) -> Figure:
    """See `RoutineStudy.plot`."""
    figure = Figure((11, 4.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    for name, colour, line in zip(("without", "with"), COLOURS, ("-", "--"), strict=False):
        label = f"{name.title()} routes (area {summary[f'area_{name}_routes']:.3f})"
        left.plot(curves[f"{name} routes"], line, color=colour, label=label)
    left.plot(curves["gain"], color=COLOURS[2], label="Gain, with its 95% interval")
    left.fill_between(curves.index, curves["lower"], curves["upper"], color=COLOURS[2], alpha=0.25, linewidth=0)
    left.plot([1, 0, 1], [0, 0, 1], color="0.6", linestyle=":")
    left.set(title=f"Surveillance plot: {summary['incidents']:,.0f} incidents", xlabel="Share of the area watched")
    left.set_ylabel("Share of incidents caught")
    for axis in (left.xaxis, left.yaxis):
        axis.set_major_formatter(PercentFormatter(1, 0))
    left.legend(frameon=False, loc=(0.5, 0.15))
    rows = np.arange(len(coefficients))
    right.hlines(rows, coefficients["lower"], coefficients["upper"], color=COLOURS[1])
    right.plot(coefficients["mean"], rows, "o", color=COLOURS[1])
    right.axvline(0, color="0.6", linestyle=":")
    right.set_yticks(rows, coefficients.index.str.removeprefix("route_").str.replace("_", " "))
    right.invert_yaxis()
    right.set(title="Coefficients of the routes", xlabel="Log odds a unit: mean of the days, with its 95% interval")
    return figure


@matplotlib.rc_context(STYLE)
def sweep_figure(ours: pd.Series, published: pd.Series) -> Figure:
    """F1 by grid size, a panel for each method, beside the authors'. Both are indexed by (size, method)."""
    methods = ours.index.unique("method")
    figure = Figure((2.6 * len(methods), 3.2), layout="constrained")
    panels = figure.subplots(1, len(methods), sharey=True, squeeze=False)[0]
    for panel, method in zip(panels, methods, strict=True):
        panel.plot(ours.xs(method, level="method"), color=COLOURS[0], label="bayescrime")
        panel.plot(published.xs(method, level="method"), ".", color=COLOURS[1], label="Lin, Yen and Yu")
        panel.set(title=method.replace("_", " "), xlabel="Cells a side")
    panels[0].set_ylabel("F1")
    panels[0].legend(frameon=False)
    return figure
