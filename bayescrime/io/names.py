"""Column names as people type them, and lists of values for messages."""

import difflib
import re
import unicodedata
from collections.abc import Hashable, Iterable

import pandas as pd

from bayescrime.errors import InputError


def fold(text: object) -> str:
    """Text without letter case, Latin accents or extra spaces."""
    bare = re.sub("[\u0300-\u036f\u200b\ufeff]", "", unicodedata.normalize("NFKD", str(text)))
    return " ".join(bare.casefold().split())


def listed(values: Iterable[object], most: int = 8) -> str:
    """The first few values, quoted, and how many more there are."""
    every = [repr(str(value)[:60]) for value in values]
    return ", ".join(every[:most]) + (f" and {len(every) - most:,} more" if len(every) > most else "")


def name_key(name: object) -> str:
    """What two spellings of one column name have in common: `DATE OCC` and `date_occ`."""
    return fold(str(name).replace("_", " "))


def find_column(frame: pd.DataFrame, name: Hashable, argument: str = "column") -> Hashable:
    """The label in `frame` that `name` means, whatever its letter case, accents or spacing.

    `argument` is the option that gave the name, for the error.
    """
    found = [label for label in frame.columns if label == name]
    found = found or [label for label in frame.columns if name_key(label) == name_key(name)]
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f"{argument}={name!r} fits {len(found)} columns: {listed(found)}. Rename one.")
    labels = {name_key(label): label for label in frame.columns}
    close = difflib.get_close_matches(name_key(name), labels, n=1)
    guess = f" Did you mean {labels[close[0]]!r}?" if close else ""
    raise InputError(f"{argument}={name!r} is not a column.{guess} The columns are {listed(frame.columns, 30)}.")
