"""The indices of Kadar and Pletikosa (2018), section 5.2, on tables of counts by area and category.

Mining large-scale human mobility data for long-term crime prediction. EPJ Data Science 7, 26.
"""

import numpy as np
import pandas as pd

from bayescrime.errors import InputError


def diversity(counts: pd.DataFrame) -> pd.Series:
    """Smoothed Shannon index of each row: −Σ p ln p / ln(categories), with p = (1 + count) / (1 + total).

    An empty area scores 0. The smoothed shares do not sum to one, so an area with only a handful of
    items can score above 1, and the index then reflects how few there are more than their mix.
    """
    if counts.shape[1] < 2:
        raise InputError(f"A diversity index needs two categories or more; got {list(counts.columns)}.")
    shares = _smoothed_shares(counts)
    return -(shares * np.log(shares)).sum(axis=1, skipna=False) / np.log(counts.shape[1]) + 0.0


def fractions(counts: pd.DataFrame) -> pd.DataFrame:
    """Each category's share of its row; 0 throughout an empty area."""
    total = counts.sum(axis=1, skipna=False)
    return counts.div(total.mask(total == 0, 1), axis=0)


def offering_advantage(counts: pd.DataFrame) -> pd.DataFrame:
    """A category's smoothed share of an area over its share of the city. Above 1, the area specialises."""
    return _smoothed_shares(counts) * counts.to_numpy().sum() / counts.sum()


def local_quotient(activity: pd.Series, base: pd.Series) -> pd.Series:
    """An area's smoothed share of the city's activity over its share of `base` (venues or residents)."""
    return (1 + activity) / activity.sum() * base.sum() / (1 + base)


def _smoothed_shares(counts: pd.DataFrame) -> pd.DataFrame:
    return (1 + counts).div(1 + counts.sum(axis=1, skipna=False), axis=0)
