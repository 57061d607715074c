"""The paper's figures, from our runs. Its figures 2, 3 and 5 are selections from 7, 8 and 10."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from bayescrime.evaluation.plots import dot_rows
from bayescrime.studies.bogota_city import RECALL_DAYS, SHRINK

if TYPE_CHECKING:
    from bayescrime.studies.bogota import BogotaStudy

MAPPED = ("S2", "S3", "L-exact", "L-survey")


def figures(study: BogotaStudy) -> Iterator[tuple[str, Figure]]:
    """Each figure with the name of its file."""
    audit, districts = study.audit(), study.grid.districts.sort_values("reporting_rate").index.tolist()
    drawn = {
        "districts": _survey_maps(study),
        "mean-crime": _crime_maps(study),
        "simulated-counts": _counts(study, districts),
        "relative-hotspots": audit.plot("relative", districts),
        "hotspots-where-none": audit.plot("selected_anyway", districts),
        "excess-hotspots": audit.plot("excess", districts),
        "thresholds": audit.plot("threshold", districts),
    }
    city = "Schematic Bogotá (invented boundaries)" if study.schematic else "Bogotá"
    for name, figure in drawn.items():
        figure.suptitle(f"{city}, {len(study.truths)} simulated runs")
        yield name, figure


def _maps(study: BogotaStudy, layers: dict[str, np.ndarray], label: str) -> Figure:
    """Values by cell, side by side on one scale."""
    figure = Figure((1.2 + 2.4 * max(len(layers), 2), 6.2), layout="constrained")
    axes = figure.subplots(1, len(layers), squeeze=False)[0]
    most = max(values.max() for values in layers.values())
    for ax, (title, values) in zip(axes, layers.items(), strict=True):
        study.grid.cells.plot(values, ax=ax, cmap="YlOrBr", vmin=0, vmax=most)
        study.grid.districts.boundary.plot(ax=ax, color="0.3", linewidth=0.5)
        ax.set_title(title, fontsize=10)
        ax.set_axis_off()
    figure.colorbar(axes[0].collections[0], ax=axes, shrink=0.6, label=label)
    return figure


def _survey_maps(study: BogotaStudy) -> Figure:
    """Figure 1."""
    by_cell = study.grid.districts.loc[study.grid.cells["district"]]
    layers = {
        "Residents who were victims\nin half a year": 100 * by_cell["victimisation_rate"].to_numpy(),
        "Victims who told\nthe police": 100 * by_cell["reporting_rate"].to_numpy(),
    }
    return _maps(study, layers, "%")


def _crime_maps(study: BogotaStudy) -> Figure:
    """Figure 4."""
    layers = {"True crime": np.mean([run["mean_truth"] for run in study.truths], axis=0)}
    for model in filter(study.results.__contains__, MAPPED):
        layers[model] = np.mean([run["mean_forecast"] for run in study.results[model]], axis=0)
    layers = {title: values / values.max() for title, values in layers.items()}
    return _maps(study, layers, "Mean over the test days, as a share of the map's highest cell")


def _counts(study: BogotaStudy, order: list[str]) -> Figure:
    """Figure 6: the simulation against the survey that it is meant to follow."""
    districts, cells = study.grid.districts.loc[order], study.grid.cells
    inside = cells["district"].to_numpy()[:, None] == np.array(order, object)
    survey = districts["population"] / SHRINK * districts["victimisation_rate"] / RECALL_DAYS
    series = {
        "Implied by the survey": survey.to_numpy()[None],
        "Simulated": np.array([run["crimes_a_day"] for run in study.truths]) @ inside,
        "Expected on the test days": np.array([run["mean_truth"] for run in study.truths]) @ inside,
    }
    return dot_rows(series, order, "True crimes a day (mean, and the middle 95% of runs)")
