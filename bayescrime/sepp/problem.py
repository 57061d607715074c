"""Everything about one fit that is worked out before sampling."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayescrime.prediction.forecaster import DAY
from bayescrime.sepp import slow
from bayescrime.sepp.calendar import Calendar
from bayescrime.sepp.city import City, Events
from bayescrime.sepp.coverage import holes, longest_silence
from bayescrime.sepp.dictionary import Dictionary
from bayescrime.sepp.field import Field
from bayescrime.sepp.priors import all_priors, kernel_ranges

_ROWS = 20_000


class Problem:
    """The reports, the districts' central reporting `rates`, and the sums that the likelihood needs.

    Rates of events are per day and per whole cell, so that a part's expected count is that times its `share`.
    """

    def __init__(
        self,
        city: City,
        events: Events,
        rates: np.ndarray,
        covariates: pd.DataFrame,
        priors: Mapping[str, Any] | None,
        full: bool,
    ) -> None:
        self.city, self.events, self.rates, self.covariates, self.full = city, events, rates, covariates, full
        self.priors, self.ranges = all_priors(priors), kernel_ranges(priors, city.grid.cell_size)
        self.calendar = Calendar(events.start, events.days, hourly=full and events.tick < 1)
        self.dictionary = Dictionary(self.ranges["decay_days"], self.ranges["spread_m"], rates)
        self.district = city.district[events.part]
        self.week = self.calendar.week(events.day)
        self.weeks = np.arange(self.calendar.n_weeks)
        self.reports = np.bincount(self.district, minlength=city.n_districts)

    @cached_property
    def field(self) -> Field:
        return Field(self.city)

    @cached_property
    def covariate_sd(self) -> np.ndarray:
        return np.sqrt(np.average(self._centred**2, axis=0, weights=self.city.share))

    @cached_property
    def standard_covariates(self) -> np.ndarray:
        return np.ascontiguousarray(self._centred / self.covariate_sd)

    @property
    def _centred(self) -> np.ndarray:
        values = self.covariates.to_numpy(float)
        return values - self.city.share @ values / self.city.share.sum()

    @cached_property
    def sums(self) -> np.ndarray:
        return self.dictionary.at_events(self.city, self.events)

    @cached_property
    def integrals(self) -> np.ndarray:
        """(part, column): times the kernel's weights, the reports that earlier reports foretell in each part."""
        return self.dictionary.columns(self.dictionary.integrals(self.city, self.events), self.city.district)

    def observed(self, first: float, last: float) -> tuple[np.ndarray, np.ndarray]:
        """`Calendar.exposure`, less the stretches that are missing from the data."""
        weeks, exposure = self.calendar.exposure(first, last)
        times = pd.Series(self.events.start + pd.to_timedelta(self.events.day, "D").round("s"))
        for hole in holes(times, longest_silence(times)):
            since, until = np.clip([(edge - self.events.start) / DAY for edge in hole], first, last)
            if since < until:
                hole_weeks, missing = self.calendar.exposure(since, until)
                exposure[hole_weeks - weeks[0]] -= missing
        return weeks, exposure.clip(min=0)

    def columns(self, rows: slice | np.ndarray) -> np.ndarray:
        return self.dictionary.columns(self.sums[rows], self.district[rows])

    def excitation(self, weights: np.ndarray) -> np.ndarray:
        """(event, n): the rate that earlier reports foretell at each event, for `weights` (n, column)."""
        blocks = [slice(first, first + _ROWS) for first in range(0, len(self.events), _ROWS)]
        return np.vstack([self.columns(rows) @ weights.T for rows in blocks])

    @cached_property
    def background_data(self) -> dict[str, np.ndarray]:
        """The arrays that `intensity.background` reads."""
        city, calendar = self.city, self.calendar
        at_events, in_districts = np.zeros((len(slow.SCALES), len(self.events))), []
        edges = np.searchsorted(self.week, np.arange(calendar.n_weeks + 1))
        for week, rates in enumerate(slow.weekly_rates(city, self.events, calendar, self.weeks)):
            parts = self.events.part[edges[week] : edges[week + 1]]
            at_events[:, edges[week] : edges[week + 1]] = rates[parts].T / city.share[parts]
            in_districts.append(city.by_district(rates))
        remembered = slow.remembered(calendar.week_start(self.weeks))
        return {
            "event_part": self.events.part.astype(np.uint32),
            "event_district_week": (self.district * calendar.n_weeks + self.week).astype(np.uint32),
            "event_slot": calendar.slot(self.events.day).astype(np.uint32),
            "event_remembered": remembered[self.week],
            "event_recent": at_events,
            "week_remembered": remembered,
            "week_recent": np.ascontiguousarray(np.transpose(in_districts).reshape(len(slow.SCALES), -1)),
            "week_exposure": self.observed(0, calendar.days)[1],
        }
