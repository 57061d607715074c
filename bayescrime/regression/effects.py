"""Coefficients as percentage changes in the rate."""

import re

import numpy as np
import pandas as pd

from bayescrime.inference import interval
from bayescrime.regression.assembly import Setup

_LOGARITHM = re.compile(r"(?:np\.)?log(2|10)?\(`?([^`()]+)`?\)")
_LEVEL = re.compile(r"(?:C\()?`?([^`:,()\[]+)`?(?:[,)][^:]*)?\[(?:T\.)?([^\]]*)\]")


def effects_table(setup: Setup, beta: np.ndarray, prob: float) -> pd.DataFrame:
    """From draws (draw, term) in the user's units; see ``RegressionFit.effects``."""
    names, spreads = setup.terms.names[1:], setup.terms.spread[1:]
    steps = [_step(name, spread, setup) for name, spread in zip(names, spreads, strict=True)]
    table = pd.DataFrame(steps, pd.Index(names, name="term"), ["variable", "change", "step", "size"])
    percent = 100 * np.expm1(beta[:, 1:] * table.pop("size").to_numpy(float))
    summary = interval(percent, prob)
    numbers = {"percent": np.median(percent, axis=0), "lower": summary["lower"], "upper": summary["upper"]}
    numbers["probability_positive"] = (percent > 0).mean(axis=0)
    numbers["percent_per_sd"] = 100 * np.expm1(np.median(beta[:, 1:], axis=0) * spreads)
    return pd.DataFrame(numbers, table.index).join(table)


def _step(term: str, spread: float, setup: Setup) -> tuple[str, str, float | str, float]:
    """The column, the kind and the size of a natural change in it, and how much that changes the term."""
    columns = setup.rows.covariates
    if term in columns:
        step = 1.0 if set(columns[term]) <= {0, 1} else 10.0 ** np.round(np.log10(spread))
        return term, "unit", step, step
    if (log := _LOGARITHM.fullmatch(term)) and log[2] in columns:
        # A doubling would be far outside the data for something that varies as little as a median age.
        per_term = np.log(float(log[1] or np.e))
        change, factor = ("doubling", 2.0) if spread * per_term > 0.25 else ("ten_percent", 1.1)
        return log[2], change, factor, np.log(factor) / per_term
    if level := _LEVEL.fullmatch(term):
        if level[1] in (*columns, setup.spec.period):
            return level[1], "level", level[2], 1.0
    return term, "sd", spread, spread
