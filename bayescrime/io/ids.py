"""Matching ids across tables that spell them differently."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from bayescrime.errors import InputError
from bayescrime.io.names import fold, listed


def id_key(value: object) -> str:
    """What the spellings of one id have in common: 7, "07" and 7.0; Usaquén and USAQUEN."""
    text = fold(value).replace("’", "'")
    whole = re.fullmatch(r"0*(\d+)(?:[.,]0{1,2})?", text)
    return whole[1] if whole else text


def spellings(ids: Iterable[object]) -> dict[str, list]:
    """The distinct ids as written, grouped by `id_key`."""
    groups: dict[str, list] = {}
    for value in pd.Index(ids).dropna().unique():
        groups.setdefault(id_key(value), []).append(value)
    return groups


def match_ids(ids: Any, targets: Any) -> np.ndarray:
    """The position in `targets` of each id, or -1 where there is none.

    An id may repeat. Two targets that differ only in spelling collide, and so do two spellings in `ids` of
    one target, unless every id concerned is found exactly as written.
    """
    ids, targets = pd.Index(ids), pd.Index(targets)
    if targets.has_duplicates:
        raise InputError(f"Ids must be unique, but these repeat: {listed(targets[targets.duplicated()])}.")
    position = {target: place for place, target in enumerate(targets)}
    known = spellings(targets)
    found: dict[object, int] = {}
    for key, written in spellings(ids).items():
        candidates = known.get(key, [])
        if all(value in candidates for value in written):
            found |= {value: position[value] for value in written}
        elif len(candidates) == len(written) == 1:
            found[written[0]] = position[candidates[0]]
        elif candidates:
            raise InputError(
                f"These ids collide, since they differ only in spelling: {listed(written)} in one table "
                f"and {listed(candidates)} in the other. Give each area one id, spelled one way."
            )
    codes, distinct = pd.factorize(ids)
    return np.array([*(found.get(value, -1) for value in distinct), -1], dtype=np.intp)[codes]
