"""Dates and clock times as portals and spreadsheets write them.

A column is split into its date, clock and offset. Each has few distinct values, and only those are parsed.
"""

import re
import zoneinfo
from collections.abc import Callable
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayescrime.errors import InputError
from bayescrime.io.limits import YEARS
from bayescrime.io.names import fold, listed
from bayescrime.io.numbers import as_text, decimal_marks, is_missing, read_numbers

Calendar = Literal["gregorian", "roc", "buddhist"]
_YEAR_SHIFT = {"gregorian": 0, "roc": 1911, "buddhist": -543}
_ENGLISH = "january february march april may june july august september october november december"
_SPANISH = "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre"
_MONTHS = {
    name[:length]: number
    for names in (_ENGLISH, _SPANISH)
    for number, name in enumerate(names.split(), 1)
    for length in (3, 4, None)
}
_FILLERS = {"de", "del", "of", "st", "nd", "rd", "th", "mon", "tue", "wed", "thu", "fri", "sat", "sun"}
_FILLERS |= {f"{day}day" for day in ("mon", "tues", "wednes", "thurs", "fri", "satur", "sun")}
_CLOCK = re.compile(
    r"(\d{1,2})(?:[:h](\d\d)(?::(\d\d(?:[.,]\d+)?)?)?)? ?(?:([ap])\.? ?m\.?)?"
    r" ?(?:(z|utc|gmt)|(?:utc|gmt)?([+-])(\d\d?):?(\d\d)?|[a-z]{2,3}t)?"
)
_SPLIT = r"^(?P<date>.*?)(?:(?:^|[ T_,]+)(?P<clock>\d{1,2}(?:[:h]\d\d| ?[AaPp]\.? ?[Mm]).*))?$"
# A date and then a clock without colons: 20140315T173000, 03/15/2014 1730, 15.03.2014 17.30.
_NO_COLONS = r"^([\d/.-]{6,}[ T]|(?:19|20)\d{6})(\d\d?)\.?(\d\d)\.?(\d\d)?(Z|[+-].*)?$"
_DAY = 86_400


def _each(text: pd.Series, parse: Callable[[pd.Series], np.ndarray]) -> np.ndarray:
    codes, distinct = pd.factorize(text)
    return parse(pd.Series(distinct))[codes]


def _split(text: pd.Series) -> tuple[pd.Series, pd.Series]:
    parts = pc.extract_regex(pa.array(text), "(?s)" + _SPLIT)
    date, clock = (pd.Series(pc.struct_field(parts, [i]), dtype="string[pyarrow]") for i in (0, 1))
    return date, clock


def _numbers(text: pd.Series) -> np.ndarray:
    return _each(text, lambda cells: read_numbers(cells, "," if decimal_marks(cells) == {","} else "."))


def _days(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """Days since 1970; NaN where there is no such date."""
    real = (year >= 1) & (year <= 9999) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    months = np.where(real, (year - 1970) * 12 + month - 1, 0).astype("int64").astype("datetime64[M]")
    first, following = (
        start.astype("datetime64[D]").astype(float) for start in (months, months + np.timedelta64(1, "M"))
    )
    return np.where(real & (first + day <= following), first + day - 1, np.nan)


def _date_fields(text: str, shift: int) -> tuple[float, float, float, bool]:
    """Year, month and day of one date, and whether its month and day might be the other way round."""
    text = fold(text).zfill(7) if shift > 0 else fold(text)  # ROC years before 2011 have two digits
    if compact := re.fullmatch(r"(\d{3,4})(\d\d)(\d\d)(?:\.0+)?|((?:19|20)\d\d)(\d\d)", text):
        text = " ".join(part for part in compact.groups() if part)
    digits = re.findall(r"\d+", text)
    words = [word for word in re.findall("[a-z]+", text) if word not in _FILLERS]
    either = False
    match digits, [_MONTHS.get(word) for word in words]:
        case [year, month, day], [] if len(year) > 2:
            pass
        case [month, day, year], [] if len(year) > 1:
            either = True
        case ([year, month], []) | ([year], [int(month)]) if len(year) == 4:
            day = "1"
        case ([month, year], []) if len(year) == 4:
            day = "1"
        case [year, day], [int(month)] if len(year) == 4:
            pass
        case [day, year], [int(month)] if len(year) > 1:
            pass
        case _:
            return np.nan, np.nan, np.nan, False
    century = (1900 if int(year) >= 69 else 2000) if len(year) == 2 and not shift else 0
    return float(year) + century + shift, float(month), float(day), either


def _dates(text: pd.Series, name: object, dayfirst: bool | None, shift: int) -> np.ndarray:
    """Days since 1970 of distinct dates, all read in one day and month order."""
    fields = np.array([_date_fields(cell, shift) for cell in text], dtype=float).reshape(-1, 4)
    year, month, day, either = fields.T
    by_month = _days(year, month, day)
    by_day = np.where(either, _days(year, day, month), by_month)
    only_month, only_day = np.isnan(by_day) & ~np.isnan(by_month), np.isnan(by_month) & ~np.isnan(by_day)
    if dayfirst is None:
        if only_month.any() and only_day.any():
            raise InputError(
                f"Column {name!r} mixes day-first dates ({listed(text[only_day], 2)}) with month-first ones "
                f"({listed(text[only_month], 2)}). Correct the file, or pass dayfirst=True or dayfirst=False "
                "to read one order and drop the dates that do not fit it."
            )
        if not (only_month.any() or only_day.any()) and (differ := np.abs(by_day - by_month) > 0).any():
            raise InputError(
                f"Every date in column {name!r} fits both day and month orders ({listed(text[differ], 3)}). "
                "Pass dayfirst=True if the day comes first, or dayfirst=False if the month does."
            )
        dayfirst = bool(only_day.any())
    against, along = (only_month, only_day) if dayfirst else (only_day, only_month)
    if against.any() and not along.any():
        raise InputError(f"dayfirst={dayfirst} does not fit column {name!r}, which has {listed(text[against], 3)}.")
    return by_day if dayfirst else by_month


def _clock_fields(text: str) -> tuple[float, float]:
    """Seconds since midnight, and the offset from UTC in seconds (NaN if none is written)."""
    found = _CLOCK.fullmatch(fold(text).replace("−", "-"))
    if not found:
        return np.nan, np.nan
    hour, minute, second = (float((part or "0").replace(",", ".")) for part in found.groups()[:3])
    half, utc, sign, hours_ahead, minutes_ahead = found.groups()[3:]
    if half and hour <= 12:
        hour = hour % 12 + 12 * (half == "p")
    seconds = 3600 * hour + 60 * minute + second
    offset = 0.0 if utc else np.nan
    if sign:
        offset = float(f"{sign}1") * (3600 * int(hours_ahead) + 60 * int(minutes_ahead or 0))
    return (seconds if seconds <= _DAY and minute < 60 and second < 61 else np.nan), offset


def _clocks(text: pd.Series) -> np.ndarray:
    return _each(text, lambda cells: np.array([_clock_fields(cell) for cell in cells]).reshape(-1, 2)).T


def _clock_column(text: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """A column of clock times. Bare numbers are all hours, all HHMM, all HHMMSS or all parts of a day."""
    seconds, offset = _clocks(_split(text)[1])
    number = _numbers(text)
    bare = number >= 0
    if bare.any():
        value = number[bare]
        if value.max() > 1 and (value % 1).max() < 0.6 and (value % 0.5).any():  # 17.30, not 17.5 hours
            seconds[bare] = 3600 * (value // 1) + 60 * np.round(100 * (value % 1))
        elif (value % 1 > 0).any():
            seconds[bare] = np.round(value * (_DAY if value.max() <= 1 else 3600))
        elif np.mean(value > 24) <= 0.02 and not text.str.fullmatch(r"0\d\d+").any():
            seconds[bare] = value * 3600
        else:
            packed = value if np.median(value) > 2400 else value * 100
            hour, minute, second = packed // 10_000, packed // 100 % 100, packed % 100
            seconds[bare] = np.where((minute < 60) & (second < 60), 3600 * hour + 60 * minute + second, np.nan)
    return np.where(seconds <= _DAY, seconds, np.nan), offset


def _stamp_column(values: pd.Series, dayfirst: bool | None, shift: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Days, seconds since midnight and UTC offset of a column of dates, with or without clock times."""
    text = as_text(values)
    sample = text.iloc[:: len(text) // 1000 + 1]
    numbers = _numbers(sample)
    if np.mean(np.isnan(numbers) & ~is_missing(sample)) < 0.5 and not np.isnan(numbers).all():
        typical = np.nanmedian(numbers)
        if 20_000 < typical < 80_000:  # a spreadsheet's days since 1899-12-30
            days, seconds = np.divmod(np.round((_numbers(text) - 25_569) * _DAY), _DAY)
            return days, seconds, np.full(len(text), np.nan)
        if 1e8 < typical < 2e9 or 3e11 < typical < 4e12:  # Unix time, in seconds or milliseconds
            days, seconds = np.divmod(_numbers(text) / (1 if typical < 2e9 else 1000), _DAY)
            return days, seconds, np.zeros(len(text))
    if sample.str.match(_NO_COLONS).any():
        text = text.str.replace(_NO_COLONS, r"\1 \2:\3:\4\5", regex=True)
    date, clock = _split(text)
    days = _each(date, lambda cells: _dates(cells, values.name, dayfirst, shift))
    seconds, offset = _clocks(clock.mask(clock == "", "0:00"))
    return days, seconds, offset


def _from_parts(parts: list[pd.Series], shift: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Year, month and then any of day, hour (or clock), minute and second."""
    year, month, day, *clock = [*map(as_text, parts), *[pd.Series(["1"] * len(parts[0]))] * (len(parts) == 2)]
    named = _each(month, lambda cells: np.array([_MONTHS.get(fold(cell), np.nan) for cell in cells]))
    days = _days(_numbers(year) + shift, np.fmin(_numbers(month), named), _numbers(day))
    if len(clock) == 1:
        return days, *_clock_column(clock[0])
    seconds = np.zeros(len(days))
    for part, unit, most in zip(map(_numbers, clock), (3600, 60, 1), (24, 59, 60), strict=False):
        seconds += np.where((part >= 0) & (part <= most), part * unit, np.nan)
    return days, seconds, np.full(len(days), np.nan)


def _zone(name: str) -> zoneinfo.ZoneInfo:
    try:
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"timezone={name!r} is unknown. Use a name such as 'America/Bogota'.") from None


def parse_times(
    columns: pd.Series | pd.DataFrame,
    *,
    dayfirst: bool | None = None,
    calendar: Calendar = "gregorian",
    timezone: str | Callable[[], str] | None = None,
) -> pd.Series:
    """Local clock times, with NaT where a cell is missing or is no date.

    `columns` holds a date with or without a clock time, a date and a clock, or year, month, day and so on.
    Times written with an offset are moved to `timezone`, a name or a function that finds the name when it is
    needed; without one they keep the clock that is written.
    """
    parts = [columns] if isinstance(columns, pd.Series) else [column for _, column in columns.items()]
    if calendar not in _YEAR_SHIFT:
        raise InputError(f"calendar={calendar!r} is unknown. Choose from {listed(_YEAR_SHIFT)}.")
    if not 1 <= len(parts) <= 6:
        raise InputError("time= takes one column, a date and a clock, or year, month, day and so on to second.")
    if len(parts) == 1 and pd.api.types.is_datetime64_dtype(parts[0]):
        return parts[0].astype("datetime64[us]").rename("time")
    shift = _YEAR_SHIFT[calendar]
    if len(parts) > 2 or (len(parts) == 2 and as_text(parts[0]).str.fullmatch(r"\d{2,4}(\.0)?").mean() > 0.5):
        days, seconds, offset = _from_parts(parts, shift)
    else:
        days, seconds, offset = _stamp_column(parts[0], dayfirst, shift)
        if len(parts) == 2:
            seconds, offset = _clock_column(as_text(parts[1]))
    days = np.where(np.abs(days) < 3e6, days, np.nan)
    clock = days.astype("datetime64[D]") + np.round(seconds * 1e6).astype("timedelta64[us]")
    times = pd.Series(clock, index=parts[0].index, name="time")
    zoned = ~np.isnan(offset) & is_plausible(times)
    # Portals write bare dates as midnight UTC. Moving those would put them on the day before.
    if timezone and zoned.any() and (seconds[zoned] > 0).any():
        instants = (times[zoned] - offset[zoned].astype("timedelta64[s]")).dt.tz_localize("UTC")
        zone = _zone(timezone() if callable(timezone) else timezone)
        times[zoned] = instants.dt.tz_convert(zone).dt.tz_localize(None).to_numpy()
    return times


def is_plausible(times: pd.Series) -> np.ndarray:
    """Which times fall in years when a crime can have been recorded."""
    return times.dt.year.between(*YEARS).to_numpy(bool)


def time_resolution(times: pd.Series | pd.DatetimeIndex) -> Literal["month", "day", "hour", "exact"]:
    """The coarsest unit in which all the times are whole.

    Dates that all carry one dummy clock time, such as noon, count as dates.
    """
    stamps = pd.DatetimeIndex(times).dropna()
    clock = stamps - stamps.normalize()
    if clock.nunique() <= 1 and (stamps == stamps.floor("min")).all():
        return "month" if (stamps.day == 1).all() else "day"
    return "hour" if (stamps == stamps.floor("h")).all() else "exact"
