"""Draws of crime over places: what every model and every baseline predicts."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import geopandas as gpd
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from bayescrime.errors import InputError
from bayescrime.intervals import bounds
from bayescrime.io.periods import DAYS_A_YEAR
from bayescrime.prediction import display, overlay
from bayescrime.prediction.aggregation import target_places
from bayescrime.prediction.export import about, write_places
from bayescrime.prediction.hotspots import Hotspots, find_hotspots
from bayescrime.prediction.levels import SMALLEST_CELL, By, Measure
from bayescrime.prediction.wording import Words

if TYPE_CHECKING:
    import folium
    from matplotlib.figure import Figure

    from bayescrime.prediction.maps.layers import Kind


class Prediction:
    """Expected crime in each of a set of places over one window, as draws from the posterior.

    Parameters
    ----------
    places
        Polygons in metres, indexed by id. A ``population`` column gives rates, a ``district`` column allows
        balanced hotspots, and ``row`` and ``column`` mark the places as cells of a grid.
    draws
        Expected counts, shape (draw, part). A point forecast has one draw, and so no intervals.
    sample_counts
        Gives predictive counts, shape (draw, part). It is called once, when counts are first asked for.
        ``None`` means Poisson counts around ``draws``.
    of
        Whether the draws are of all crime, ``"true"``, or of ``"reported"`` crime.
    days, start
        The length and the beginning of the window. Without ``days``, rates take it to be a year.
    districts
        Outlines for maps.
    parts
        Pieces of the places, with columns ``place`` (a position in ``places``) and ``district``. They let a
        cell on a border add up exactly to districts. By default each place is one part.
    notes
        Caveats that every output states: ``"reported_only"``, ``"citywide_rate"``, ``"failed_checks"``.
    """

    def __init__(
        self,
        places: gpd.GeoDataFrame,
        draws: ArrayLike,
        *,
        sample_counts: Callable[[], NDArray] | None,
        of: Literal["true", "reported"],
        days: float | None = None,
        start: pd.Timestamp | None = None,
        districts: gpd.GeoDataFrame | None = None,
        parts: gpd.GeoDataFrame | None = None,
        notes: Iterable[str] = (),
    ) -> None:
        values = np.atleast_2d(draws)
        pieces = len(places if parts is None else parts)
        if values.ndim != 2 or values.shape[1] != pieces:
            raise InputError(f"draws has shape {values.shape}, but must be (draws, {pieces}): a column a place.")
        if of not in ("true", "reported"):
            raise InputError(f'of={of!r} is neither "true" nor "reported".')
        self.places, self.districts, self.parts = places, districts, parts
        self.of, self.days, self.start, self.notes = of, days, start, tuple(notes)
        self._draws = values.astype(np.result_type(values.dtype, np.float32), copy=False)
        self._sample_counts = sample_counts
        self._intervals: dict[float, NDArray] = {}

    @property
    def has_intervals(self) -> bool:
        """False for a point forecast, whose bounds and probabilities are all missing."""
        return len(self._draws) > 1

    @property
    def is_grid(self) -> bool:
        """Whether the places are the cells of a grid."""
        return {"row", "column"} <= set(self.places)

    @cached_property
    def expected(self) -> xr.DataArray:
        """Expected counts over the window, with dimensions (draw, place)."""
        return self._by_place(self._draws, "expected")

    @cached_property
    def counts(self) -> xr.DataArray:
        """Counts that may really occur, with dimensions (draw, place): the posterior predictive."""
        return self._by_place(self._part_counts, "counts")

    @cached_property
    def area_km2(self) -> NDArray:
        """The ground that the prediction covers in each place."""
        return np.asarray(self.places.area * self.places.get("coverage", 1)) / 1e6

    def measure(self, by: By | None = None) -> Measure:
        """How places are compared: by the rate where there is a population, otherwise by count per km²."""
        by = by or ("rate" if "population" in self.places else "density")
        if by == "count":
            return Measure(by, np.where(self.area_km2 > 0, 1.0, 0.0))
        if by == "density":
            return Measure(by, self.area_km2, SMALLEST_CELL * self.area_km2.max() if self.is_grid else 0.0)
        if by != "rate":
            raise InputError(f'by={by!r} is not one of "rate", "density" (count per km²) and "count".')
        if "population" not in self.places:
            raise InputError(
                'by="rate" needs residents, and these places have none. Use by="density", or '
                'aggregate(areas, population="column") first.'
            )
        years = (self.days or DAYS_A_YEAR) / DAYS_A_YEAR
        return Measure(by, self.places["population"].to_numpy(float, na_value=np.nan) * years / 1000)

    def estimates(self, prob: float = 0.95, by: By | None = None) -> gpd.GeoDataFrame:
        """`table` without the predictive counts, which take the longest to make."""
        if prob not in self._intervals:
            self._intervals[prob] = bounds(self.expected.values, prob).astype(float)
        measure = self.measure(by)
        columns = dict(zip(("mean", "lower", "upper"), (self._mean, *self._intervals[prob]), strict=True))
        if measure.by != "count":
            names = (measure.by, f"{measure.by}_lower", f"{measure.by}_upper")
            columns |= {name: count * measure.scale for name, count in zip(names, columns.values(), strict=True)}
        columns |= {name: self.places[name] for name in ("population", "district", "coverage") if name in self.places}
        table = gpd.GeoDataFrame(columns, index=self.places.index, geometry=self.places.geometry.values)
        table.attrs = {"of": self.of, "by": measure.by, "prob": prob, "notes": list(self.notes)}
        return table

    def table(self, prob: float = 0.95) -> gpd.GeoDataFrame:
        """One row a place, with equal-tailed intervals of probability ``prob``.

        ``mean``, ``lower`` and ``upper`` are of the expected count, and ``count_lower`` and ``count_upper``
        of the count that may really occur. ``rate`` is per 1,000 residents a year. Where there is no
        population, ``density`` stands in its place: the expected count per km² over the window.
        """
        table = self.estimates(prob)
        lower, upper = bounds(self.counts.values if self.has_intervals else self.expected.values, prob)
        table.insert(3, "count_lower", lower)
        table.insert(4, "count_upper", upper)
        return table

    def total(self, prob: float = 0.95) -> pd.Series:
        """The ``mean``, ``lower`` and ``upper`` of the expected count in all places together."""
        totals = np.nansum(self.expected.values, axis=1, keepdims=True, dtype=float)
        return pd.Series([totals.mean(), *bounds(totals, prob).ravel()], ["mean", "lower", "upper"])

    def hotspots(
        self,
        *,
        share: float | None = None,
        top: int | None = None,
        ratio: float | None = None,
        by: By | None = None,
        fdr: float = 0.1,
        balance: bool = False,
    ) -> Hotspots:
        """Flag hotspots, and give every place its probability of being one.

        Parameters
        ----------
        share, top
            The highest places that fit in this share of the area, or this many of them.
        ratio
            The places above this multiple of the overall level.
        by
            ``"rate"`` (the default with a population), ``"density"`` (count per km²) or ``"count"``.
        fdr
            With ``ratio``, the most that the expected share of false flags may be.
        balance
            With ``share`` or ``top``, give each district its expected share of the true hotspots. Plain
            ranking short-changes districts with little data, whose estimates are pulled to the middle.
        """
        return find_hotspots(self, self.measure(by), share, top, ratio, fdr, balance)

    def aggregate(self, areas: gpd.GeoDataFrame, *, population: str | None = None) -> Prediction:
        """The prediction for other polygons, summed draw by draw.

        A place that their borders cut is shared out by area. ``population`` names a column of ``areas``.
        Without it, residents are shared out as crime is, or read from a column called ``population``.
        """
        places, shares = target_places(self, areas, population)
        return Prediction(
            places,
            overlay.combine(self._draws, shares),
            sample_counts=lambda: overlay.split_counts(self._part_counts, shares, np.random.default_rng(0)),
            of=self.of,
            days=self.days,
            start=self.start,
            districts=self.districts,
            notes=self.notes,
        )

    def plot(
        self,
        kind: Kind | None = None,
        *,
        by: By | None = None,
        prob: float = 0.95,
        above: float | None = None,
        beside: Prediction | None = None,
        title: str | None = None,
        language: str = "en",
    ) -> Figure:
        """A static map.

        Parameters
        ----------
        kind
            ``"overview"``, the default, has the estimate, its bounds and the probability of a high level.
            The others are ``"estimate"``, ``"bounds"``, ``"probability"`` and ``"fade"``, in which colours
            turn grey as the interval widens.
        above
            The level, in the units of ``by``, whose probability is shown; by default 1.5 × the overall one.
        beside
            Another prediction to show first, on the same scale: reported crime beside true, for example.
        """
        from bayescrime.prediction.maps.layers import View
        from bayescrime.prediction.maps.sheet import plot_view

        view = View.of_prediction(self, by, above, prob, Words(language))
        other = None if beside is None else View.of_prediction(beside, view.by, above, prob, view.words)
        return plot_view(view, kind or ("overview" if other is None else "estimate"), title, other)

    def explore(
        self,
        *,
        by: By | None = None,
        prob: float = 0.95,
        above: float | None = None,
        tiles: str | None = "OpenStreetMap",
        language: str = "en",
    ) -> folium.Map:
        """An interactive map with intervals in its tooltips. ``tiles=None`` leaves out the street map."""
        from bayescrime.prediction.maps.layers import View
        from bayescrime.prediction.maps.web import explore_view

        return explore_view(View.of_prediction(self, by, above, prob, Words(language)), tiles)

    def to_file(self, path: str | os.PathLike[str], *, prob: float = 0.95) -> Path:
        """Write `table` as .gpkg, .geojson, .csv or .xlsx, with columns that say what the numbers are."""
        return write_places(self.table(prob), path, about(self, self.measure().by, prob))

    def __repr__(self) -> str:
        return display.as_text(*display.describe_prediction(self))

    def _repr_html_(self) -> str:
        return display.as_html(*display.describe_prediction(self), self.estimates())

    @cached_property
    def _mean(self) -> NDArray:
        return self.expected.values.mean(axis=0, dtype=float)

    @cached_property
    def _part_counts(self) -> NDArray:
        if self._sample_counts is None:
            return np.random.default_rng(0).poisson(self._draws).astype(np.int32)
        counts = np.asarray(self._sample_counts())
        return counts.astype(np.result_type(counts.dtype, np.int32), copy=False)

    def _by_place(self, values: NDArray, name: str) -> xr.DataArray:
        if self.parts is not None:
            values = overlay.combine(values, overlay.membership(self.parts["place"].to_numpy(), len(self.places)))
        values = values.view()
        values.flags.writeable = False
        coords = {"draw": np.arange(len(values)), "place": self.places.index.to_numpy()}
        return xr.DataArray(values, coords, ("draw", "place"), name, {"of": self.of})
