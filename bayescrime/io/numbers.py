"""Numbers as they are written in tables: `1,035`, `0,13`, `13 %`, `nc`."""

import numpy as np
import pandas as pd

from bayescrime.errors import InputError
from bayescrime.io.names import listed

MISSING = (
    r"(?i)|n\.?[acdp]\.?|n/[ad]|s/d|nan|nat|<na>|\(?null\)?|none|unknown|missing|suppressed|x"
    r"|[-–—.…*?:]+|#[\w/]+[!?]?"
)
_BLANK = "[ \u00a0\u202f\u2009'’]"
_PLAIN = r"-?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
# A number with each decimal mark. Groups are of three digits, or of two as in India, and never start with 0.
_WRITTEN = {
    mark: rf"[+\-−]?[$€£]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:(?:{group}|{_BLANK})[0-9]{{2,3}})*"
    rf"(?:{group}|{_BLANK})[0-9]{{3}})(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][+-]?[0-9]+)?{_BLANK}?[%€]?"
    for mark, point, group in [(".", r"\.", ","), (",", ",", r"\.")]
}


def as_text(values: pd.Series) -> pd.Series:
    """Cells as text without the spaces around them; missing cells are empty."""
    return values.astype("string[pyarrow]").fillna("").str.strip()


def is_missing(text: pd.Series) -> np.ndarray:
    """Which cells are empty or hold a mark for "no value"."""
    return text.str.fullmatch(f"(?:{MISSING})").to_numpy(bool)


def is_number(text: pd.Series, decimal: str) -> np.ndarray:
    """Which cells are numbers when `decimal` is the decimal mark."""
    return text.str.fullmatch(_WRITTEN[decimal]).to_numpy(bool)


def decimal_marks(text: pd.Series) -> set[str]:
    """The decimal marks that some cell proves: `0,13` and `1.035.836` a comma, but `1,035` neither."""
    point, comma = is_number(text, "."), is_number(text, ",")
    return {mark for mark, proof in [(".", point & ~comma), (",", comma & ~point)] if proof.any()}


def read_numbers(text: pd.Series, decimal: str) -> np.ndarray:
    """The value of each cell, NaN where it is not a number. A percentage becomes a fraction."""
    values = np.full(len(text), np.nan)
    plain = text.str.fullmatch(_PLAIN if decimal == "." else "-?[0-9]+").to_numpy(bool)
    values[plain] = text[plain].astype("float64[pyarrow]")
    dressed = ~plain
    dressed[dressed] = is_number(text[dressed], decimal)
    bare = text[dressed].str.replace("−", "-").str.replace(rf"[^0-9eE\-{decimal}]", "", regex=True)
    scale = np.where(text[dressed].str.endswith("%"), 100, 1)
    values[dressed] = bare.str.replace(",", ".").astype("float64[pyarrow]").to_numpy(float) / scale
    return values


def as_numbers(values: pd.Series) -> pd.Series:
    """Floats from numbers or text. `nc`, `N/A` and empty cells are missing, never zero.

    The decimal mark is a point unless the column proves that it is a comma. Other text is an error.
    """
    if pd.api.types.is_numeric_dtype(values):
        return values.astype(float)
    text = as_text(values)
    marks = decimal_marks(text)
    numbers = read_numbers(text, "," if marks == {","} else ".")
    wrong = np.isnan(numbers) & ~is_missing(text)
    if wrong.any():
        raise InputError(
            f"Column {values.name!r} must hold numbers, but {wrong.sum():,} of its cells do not: "
            f"{listed(text[wrong].unique())} (in rows {listed(values.index[wrong])}). "
            + ("It mixes decimal points and commas. " if len(marks) == 2 else "")
            + "Correct them, or leave them empty if the value is unknown."
        )
    return pd.Series(numbers, index=values.index, name=values.name)


def as_rates(values: pd.Series, percent: bool = False) -> pd.Series:
    """Fractions from `0.13` or `13 %`, and with `percent=True` from `13`. Missing cells stay missing."""
    rates = as_numbers(values)
    # A reader has already divided the columns that it found written with a percent sign.
    if percent and values.name not in values.attrs.get("percentages", ()):
        rates = rates.where(as_text(values).str.endswith("%").to_numpy(bool), rates / 100)
    wrong = (rates < 0) | (rates > 1)
    if wrong.any():
        advice = "" if percent or (rates < 0).any() else " If they are percentages, pass percent=True."
        raise InputError(
            f"Column {values.name!r} must hold rates between 0 and {'100 %' if percent else '1'}, but "
            f"{wrong.sum():,} are outside that range: {listed(values[wrong].unique())}.{advice}"
        )
    return rates
