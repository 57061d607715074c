"""Giving each column of text its type: number, date or text."""

from collections.abc import Collection, Hashable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayescrime.errors import InputError
from bayescrime.io.names import listed
from bayescrime.io.numbers import as_text, decimal_marks, is_missing, is_number, read_numbers
from bayescrime.io.times import is_plausible, parse_times

# Leading zeros, or more digits than a float holds, make a code rather than a quantity.
_CODE = r"0[0-9]+|[0-9]{16,}"
_DATE = r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})(?:[ T].*)?"


def _is_text(column: pd.Series) -> bool:
    """Whether the column is text, or text among numbers as pandas reads it from a spreadsheet."""
    if column.dtype == object:
        kinds = set(map(type, column.dropna()))
        return str in kinds and kinds <= {str, int, float}
    return pd.api.types.infer_dtype(column) == "string" and not isinstance(column.dtype, pd.CategoricalDtype)


def _sample(column: pd.Series) -> pd.Series:
    """Up to about a thousand cells that hold a value, from all through the column."""
    present = np.flatnonzero(column.notna())
    text = as_text(column.iloc[present[:: len(present) // 1000 + 1]])
    return text[~is_missing(text)]


def whole(numbers: np.ndarray) -> np.ndarray:
    """Integers, if that loses nothing."""
    return numbers.astype(np.int64) if ((numbers == np.round(numbers)) & (np.abs(numbers) < 2**53)).all() else numbers


def _plain_numbers(column: pd.Series, points: bool) -> np.ndarray | None:
    """The column if it holds only digits and perhaps decimal `points`, as most do. This is the fast path."""
    cells = pa.array(column.astype("string[pyarrow]"))
    plain = r"^-?(?:0|[1-9][0-9]{0,14})" + (r"(?:\.[0-9]+)?$" if points else "$")
    if all(pc.all(pc.match_substring_regex(part, plain), min_count=0).as_py() for part in (cells[:20], cells)):
        return whole(pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False))
    return None


def _decimal_mark(name: Hashable, text: pd.Series, elsewhere: set[str], delimiter: str | None) -> str:
    """The mark that the column proves, or else the rest of the file, or else its delimiter suggests."""
    for marks in (decimal_marks(text), elsewhere):
        if len(marks) == 1:
            return next(iter(marks))
    unsure = text[text.str.contains("[.,]" if delimiter == ";" else ",") & ~is_missing(text)]
    if len(unsure) and delimiter not in (",", None) and is_number(unsure, ",").all():
        raise InputError(
            f"In column {name!r}, {listed(unsure.unique(), 3)} may have a decimal mark or a thousands "
            "separator. Pass decimal=',' if the file writes a half as 0,5, or decimal='.' if as 0.5."
        )
    return "."


def _tidy_text(column: pd.Series) -> pd.Series:
    """Text with one spelling of each accent and space, so that equal labels compare equal."""
    text = as_text(column)
    if not pc.all(pc.string_is_ascii(pa.array(text))).as_py():
        text = text.str.normalize("NFC").str.replace("\u00a0", " ")
    return text.mask(text == "").astype("str")


def _as_dates(text: pd.Series, dayfirst: bool | None) -> pd.Series | None:
    """The column as dates, or None if that needs a guess: a column only carried along must not stop us."""
    if text.str.contains(r":\d\d.*(?:Z|UTC|[+-]\d\d:?\d*)$").any():
        return None
    try:
        times = parse_times(text, dayfirst=dayfirst)
    except InputError:
        return None
    return times if (is_plausible(times) | is_missing(text)).all() else None


def as_ids(column: pd.Series) -> pd.Series:
    """Ids as written. Those stored as whole floats become integers: a spreadsheet holds 7 as 7.0."""
    if pd.api.types.is_float_dtype(column):
        return pd.Series(whole(column.to_numpy(float)), column.index, name=column.name)
    return _tidy_text(column) if _is_text(column) else column


def type_columns(
    frame: pd.DataFrame,
    decimal: str | None,
    dayfirst: bool | None,
    *,
    written: Collection[Hashable] = (),
    numeric: Collection[Hashable] = (),
) -> pd.DataFrame:
    """`frame` with each column of text as numbers or dates, if all its cells are that or missing.

    Columns in `written` stay as they are. Those in `numeric` become numbers whatever they hold, with NaN for
    other text. The columns that were written with a percent sign are listed in `attrs["percentages"]`.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal={decimal!r} must be '.' or ','.")
    frame = frame.copy(deep=False)
    attrs, frame.attrs = frame.attrs, {}
    delimiter = attrs.pop("delimiter", None)
    proven: set[str] = set()
    for name, column in frame.items():
        if name in written or decimal == "," or not _is_text(column):
            continue
        plain = _plain_numbers(column, points=False)
        # Three digits after every point could be thousands, which the other columns have a say in.
        if plain is None and decimal_marks(as_text(column.head(50))) == {"."}:
            plain = _plain_numbers(column, points=True)
            proven |= set() if plain is None else {"."}
        if plain is not None:
            frame[name] = plain
    samples = {
        name: _sample(column)
        for name, column in frame.items()
        if name not in written and (_is_text(column) or (name in numeric and column.dtype == object))
    }
    figures = {
        name
        for name, sample in samples.items()
        if name in numeric or (len(sample) and (is_number(sample, ".") | is_number(sample, ",")).all())
    }
    elsewhere = proven.union(*(decimal_marks(samples[name]) for name in figures))
    for name, sample in samples.items():
        if name in figures:
            codes, distinct = pd.factorize(as_text(frame[name]))
            text = pd.Series(distinct)
            mark = decimal or _decimal_mark(name, text, elsewhere, delimiter)
            numbers = read_numbers(text, mark)
            unread = np.isnan(numbers) & ~is_missing(text)
            if decimal and unread.any() and unread[~is_missing(text)].mean() > 0.5 and name in numeric:
                raise InputError(f"decimal={decimal!r} does not fit column {name!r}: {listed(text[unread], 3)}.")
            percent = text[~np.isnan(numbers)].str.endswith("%")
            # "13 %" beside a bare "13" is for as_rates to settle.
            mixed = percent.any() and not percent.all()
            if name in numeric or not (unread.any() or mixed or text.str.fullmatch(_CODE).any()):
                frame[name] = whole(numbers)[codes]
                if percent.any():
                    attrs["percentages"] = [*attrs.get("percentages", []), name]
                continue
        dated = len(sample) and sample.str.fullmatch(_DATE).all()
        dates = _as_dates(as_text(frame[name]), dayfirst) if dated else None
        frame[name] = _tidy_text(frame[name]) if dates is None else dates
    frame.attrs = attrs
    return frame
