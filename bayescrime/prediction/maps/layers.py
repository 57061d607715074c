"""What a map shows: a class for every place, and the words around it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, get_args

import geopandas as gpd
import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayescrime.errors import InputError
from bayescrime.prediction import selection
from bayescrime.prediction.levels import By
from bayescrime.prediction.maps import legends
from bayescrime.prediction.maps.legends import Legend
from bayescrime.prediction.wording import Words, capital, likelihood_band

if TYPE_CHECKING:
    from bayescrime.prediction import Hotspots, Prediction

Kind = Literal["overview", "estimate", "bounds", "probability", "fade"]


@dataclass(frozen=True, eq=False)
class Layer:
    """``classes`` are positions in the legend's colours, row by row, or −1 where there is no estimate."""

    title: str
    classes: NDArray
    legend: Legend
    flagged: NDArray | None = None


@dataclass(frozen=True, eq=False)
class View:
    """A prediction as it is to be shown: by one measure, at one interval, with one probability."""

    prediction: Prediction
    by: By
    prob: float
    words: Words
    probability: NDArray
    probability_title: str
    hotspots: Hotspots | None = None

    @classmethod
    def of_hotspots(cls, hotspots: Hotspots, prob: float, words: Words) -> View:
        probability, title = hotspots.probability.to_numpy(), words("hotspot_probability")
        return cls(hotspots.prediction, hotspots.by, prob, words, probability, title, hotspots)

    @classmethod
    def of_prediction(
        cls, prediction: Prediction, by: By | None, above: float | None, prob: float, words: Words
    ) -> View:
        """With the probability of a level ``above`` that number, or else 1.5 times the overall level."""
        measure, expected = prediction.measure(by), prediction.expected.values
        if above is None:
            threshold = 1.5 * measure.overall(expected)
            title = words("above", rule=words("rule_ratio", value=words.number(1.5)))
        else:
            threshold = np.full(len(expected), above)
            title = words("above_level", value=words.number(above), unit=words(f"by_{measure.by}"))
        probability = selection.exceedance(expected, measure.scale, threshold)
        probability[np.isnan(measure.scale * expected[0])] = np.nan
        return cls(prediction, measure.by, prob, words, probability, title)

    @property
    def table(self) -> gpd.GeoDataFrame:
        return self.prediction.estimates(self.prob, self.by)

    @property
    def levels(self) -> NDArray:
        """The estimate, lower end and upper end for each place, shape (3, place)."""
        return self.table[["mean", "lower", "upper"]].to_numpy().T * self.prediction.measure(self.by).scale

    @property
    def unit(self) -> str:
        return capital(self.words.unit(self.prediction, self.by))

    @property
    def caption(self) -> str:
        """The definition of the hotspots and their tally, if there are any."""
        if self.hotspots is None:
            return ""
        return f"{self.words.definition(self.hotspots)} {self.words.outcome(self.hotspots)}"

    def layers(self, kind: Kind, edges: NDArray | None = None) -> list[Layer]:
        """The panels of that kind of map. The estimate and its bounds share one scale."""
        if kind not in get_args(Kind):
            raise InputError(f"kind={kind!r} is not one of {', '.join(map(repr, get_args(Kind)))}.")
        words, levels, prob = self.words, self.levels, self.words.percent(self.prob)
        bounded = kind in ("overview", "bounds") and self.prediction.has_intervals
        edges = legends.class_edges(levels[0], levels[2 if bounded else 0]) if edges is None else edges
        legend = legends.level_legend(self.unit, edges, words)
        flagged = None if self.hotspots is None else self.hotspots.selected.to_numpy()
        estimate, lower, upper = (
            Layer(words(name, prob=prob), classify(level, edges), legend)
            for name, level in zip(("estimate", "lower", "upper"), levels, strict=True)
        )
        if kind == "estimate" or (kind == "overview" and not self.prediction.has_intervals):
            return [replace(estimate, flagged=flagged)]
        if not self.prediction.has_intervals:
            raise InputError(f"A point forecast has no intervals or probabilities, so no {kind!r} map.")
        if kind == "bounds":
            return [lower, estimate, upper]
        if kind == "fade":
            with np.errstate(divide="ignore", invalid="ignore"):
                doubt = np.digitize(levels[2] / levels[1], legends.FADE_EDGES)
            classes = np.where(estimate.classes < 0, -1, estimate.classes + doubt * (len(edges) + 1))
            return [Layer(words("fade"), classes, legends.fading_legend(self.unit, edges, self.prob, words), flagged)]
        bands = np.where(np.isnan(self.probability), -1, likelihood_band(self.probability))
        chance = Layer(self.probability_title, bands, legends.likelihood_legend(words("probability"), words), flagged)
        return [chance] if kind == "probability" else [estimate, chance, lower, upper]

    def beside(self, other: View, kind: Kind) -> list[Layer]:
        """The other view's panels and then this one's, on one scale."""
        if not other.prediction.places.index.equals(self.prediction.places.index) or other.unit != self.unit:
            raise InputError("beside= must cover the same places, by the same measure, for as long a window.")
        estimates = np.r_[self.levels[0], other.levels[0]]
        edges = legends.class_edges(estimates, estimates)
        dated = other.prediction.start != self.prediction.start
        layers = []
        for view in (other, self):
            name = self.words.subject(view.prediction) if dated else self.words(f"of_{view.prediction.of}")
            layers += [replace(layer, title=f"{name}\n{layer.title}") for layer in view.layers(kind, edges)]
        return layers


def classify(values: NDArray, edges: ArrayLike) -> NDArray:
    """The class of each value, or −1 where it is missing."""
    return np.where(np.isnan(values), -1, np.digitize(values, np.asarray(edges)))
