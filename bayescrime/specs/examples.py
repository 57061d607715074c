"""Data that a specification can name in place of a file."""

from collections.abc import Callable

import geopandas as gpd
import numpy as np
import pandas as pd

from bayescrime import datasets
from bayescrime.io.periods import DAYS_A_YEAR

# The example city has this share of the real one's residents, so that it fits in seconds.
_SCALE = 1 / 40
_HALF_YEAR = DAYS_A_YEAR / 2


def bogota_incidents() -> gpd.GeoDataFrame:
    """A simulated year of reports in the schematic Bogotá, at the survey's victimisation and reporting rates.

    The true process has a branching ratio of 0.5, a decay of 5 days and a spread of 200 m.
    """
    from bayescrime.sepp import simulate

    districts = datasets.schematic_bogota()
    return simulate(
        districts,
        start="2014-01-01",
        days=365,
        crimes_per_day=_SCALE * districts["population"] * districts["victimisation_rate"] / _HALF_YEAR,
        branching_ratio=0.5,
        decay_days=5,
        spread_m=200,
        reporting_rate=districts["reporting_rate"],
        seed=0,
    ).reported


def bogota_survey() -> pd.DataFrame:
    """A simulated survey of the same city, which asks about 10,000 people about the last half year."""
    districts, rng = datasets.schematic_bogota(), np.random.default_rng(0)
    respondents = 10_000 // len(districts)
    victims = rng.binomial(respondents, districts["victimisation_rate"])
    return pd.DataFrame(
        {
            "population": (_SCALE * districts["population"]).round(),
            "respondents": respondents,
            "victims": victims,
            "told_police": rng.binomial(victims, districts["reporting_rate"]),
        }
    )


EXAMPLES: dict[str, Callable[[], pd.DataFrame]] = {
    "st_louis": datasets.st_louis,
    "bogota_districts": datasets.schematic_bogota,
    "bogota_incidents": bogota_incidents,
    "bogota_survey": bogota_survey,
}
