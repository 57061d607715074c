"""A choice of hotspots, with the probability that each place is one."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import geopandas as gpd
import numpy as np
import pandas as pd

from bayescrime.errors import InputError
from bayescrime.prediction import display, selection
from bayescrime.prediction.export import about, write_places
from bayescrime.prediction.levels import By, Measure
from bayescrime.prediction.wording import Words

if TYPE_CHECKING:
    import folium
    from matplotlib.figure import Figure

    from bayescrime.prediction.maps.layers import Kind
    from bayescrime.prediction.prediction import Prediction

type Rule = Literal["share", "top", "ratio"]


@dataclass(frozen=True, eq=False, repr=False)
class Hotspots:
    """What `Prediction.hotspots` found.

    ``rule`` and ``value`` are the definition that was asked for, such as ``"share"`` and 0.02.
    ``probability`` is each place's chance of truly meeting it; a point forecast has none, so NaN.
    """

    prediction: Prediction
    by: By
    rule: Rule
    value: float
    fdr: float
    balance: bool
    probability: pd.Series
    selected: pd.Series

    @property
    def expected_false(self) -> float:
        """How many of the selected places are expected not to be hotspots in truth."""
        return float((1 - self.probability[self.selected]).sum(skipna=False))

    def table(self, prob: float = 0.95) -> gpd.GeoDataFrame:
        """One row a place: ``probability``, ``selected``, the measure ``by``, and `Prediction.estimates`."""
        table = self.prediction.estimates(prob, self.by)
        table.insert(0, "probability", self.probability)
        table.insert(1, "selected", self.selected)
        table.insert(2, "by", self.by)
        return table

    def plot(
        self,
        kind: Kind | None = None,
        *,
        prob: float = 0.95,
        beside: Hotspots | None = None,
        title: str | None = None,
        language: str = "en",
    ) -> Figure:
        """The maps of `Prediction.plot`, with the hotspot probability and the flagged places."""
        from bayescrime.prediction.maps.layers import View
        from bayescrime.prediction.maps.sheet import plot_view

        view = View.of_hotspots(self, prob, Words(language))
        other = None if beside is None else View.of_hotspots(beside, prob, view.words)
        paired: Kind = (
            "probability" if self.prediction.has_intervals and (beside or self).prediction.has_intervals else "estimate"
        )
        return plot_view(view, kind or ("overview" if other is None else paired), title, other)

    def explore(self, *, prob: float = 0.95, tiles: str | None = "OpenStreetMap", language: str = "en") -> folium.Map:
        """An interactive map with intervals in its tooltips. ``tiles=None`` leaves out the street map."""
        from bayescrime.prediction.maps.layers import View
        from bayescrime.prediction.maps.web import explore_view

        return explore_view(View.of_hotspots(self, prob, Words(language)), tiles)

    def to_file(self, path: str | os.PathLike[str], *, prob: float = 0.95) -> Path:
        """Write `table` as .gpkg, .geojson, .csv or .xlsx, with columns that say what the numbers are."""
        columns = {"definition": Words().definition(self), **about(self.prediction, self.by, prob)}
        return write_places(self.table(prob), path, columns)

    def __repr__(self) -> str:
        return display.as_text(*display.describe_hotspots(self))

    def _repr_html_(self) -> str:
        return display.as_html(*display.describe_hotspots(self), self.table())


def find_hotspots(
    prediction: Prediction,
    measure: Measure,
    share: float | None,
    top: int | None,
    ratio: float | None,
    fdr: float,
    balance: bool,
) -> Hotspots:
    """See `Prediction.hotspots`."""
    places, expected = prediction.places, prediction.expected.values
    level = expected.mean(axis=0, dtype=float) * measure.scale
    known = np.isfinite(level)
    rule, value = _definition({"share": share, "top": top, "ratio": ratio}, fdr, int(known.sum()))
    if balance and rule == "ratio":
        raise InputError("balance=True shares out a fixed number of hotspots. Use it with share= or top=.")
    if balance and "district" not in places:
        raise InputError("balance=True needs each place's district. Give the model district=.")

    if rule == "ratio":
        probability = selection.exceedance(expected, measure.scale, value * measure.overall(expected))
        selected = selection.within_fdr(probability, fdr)
    else:
        size = prediction.area_km2 if rule == "share" else np.ones(len(places))
        budget = value * size[known].sum() if rule == "share" else value
        order = selection.ranking(level)
        probability = selection.top_probability(expected, measure.scale, size, budget)
        if balance and prediction.has_intervals:
            order = selection.balanced_ranking(order, pd.factorize(places["district"])[0], probability, size)
        selected = selection.within_budget(order, size, budget)

    probability = np.where(known & prediction.has_intervals, probability, np.nan)
    return Hotspots(
        prediction,
        measure.by,
        rule,
        value,
        fdr,
        balance,
        pd.Series(probability, places.index, name="probability"),
        pd.Series(selected, places.index, name="selected"),
    )


def _definition(asked: dict[Rule, float | None], fdr: float, places: int) -> tuple[Rule, float]:
    """The one definition of a hotspot that was asked for, checked."""
    given = [(rule, value) for rule, value in asked.items() if value is not None]
    if len(given) != 1:
        raise InputError(
            f"Give exactly one of share= (such as 0.02 of the area), top= (20 places) and ratio= (1.5 times "
            f"the overall level); {len(given)} were given."
        )
    [(rule, value)] = given
    if rule == "share" and not 0 < value <= 1:
        raise InputError(f"share={value!r} is not a share of the area between 0 and 1. For 2%, pass share=0.02.")
    if rule == "top" and not (1 <= value <= places and value == int(value)):
        raise InputError(f"top={value!r} is not a whole number from 1 to {places:,}, the places with an estimate.")
    if rule == "ratio" and not 0 < value < np.inf:
        raise InputError(f"ratio={value!r} is not a positive multiple of the overall level, such as 1.5.")
    if not 0 < fdr < 1:
        raise InputError(f"fdr={fdr!r} is not a share between 0 and 1. For one false flag in ten, pass fdr=0.1.")
    return rule, value
