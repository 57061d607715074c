"""The settings that every fit takes, and its draws as a labelled dataset. Nothing here imports a sampler."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import xarray as xr

from bayescrime.errors import InputError

DRAWS = 400


def check_settings(sampler: str, draws: int | None, chains: int, backend: str) -> None:
    """Refuse bad settings before any work is done."""
    if sampler not in ("auto", "nuts", "emcee"):
        raise InputError(f"sampler must be 'auto', 'nuts' or 'emcee', not {sampler!r}.")
    if backend not in ("numba", "jax"):
        raise InputError(f"backend must be 'numba' or 'jax', not {backend!r}.")
    if draws is not None and not (isinstance(draws, Integral) and 4 <= draws <= 100_000):
        raise InputError(f"draws must be a whole number from 4 to 100,000, not {draws!r}.")
    if not (isinstance(chains, Integral) and 1 <= chains <= 64):
        raise InputError(f"chains must be a whole number from 1 to 64, not {chains!r}.")


def thinnings(draws: int | None, chains: int) -> tuple[int, ...]:
    """How many times their usual length the chains may run, to be thinned back. A user's `draws` is final."""
    return (1,) if draws or chains == 1 else (1, 2, 4, 8)


def settle_seed(seed: int | None) -> int:
    """The seed to use and record: the caller's, or a fresh one."""
    if seed is None:
        return int(np.random.default_rng().integers(2**31))
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed must be a whole number, 0 or more, not {seed!r}.")
    return int(seed)


def as_dataset(values: Mapping[str, np.ndarray], dims: Any = None, coords: Any = None) -> xr.Dataset:
    """Label arrays (chain, draw, ...) with the `dims` of each name and the `coords` of each dimension."""
    dataset = xr.Dataset()
    for name, array in values.items():
        own = (dims or {}).get(name) or [f"{name}_dim_{axis}" for axis in range(array.ndim - 2)]
        dataset[name] = ("chain", "draw", *own), array
    given = {dim: list(labels) for dim, labels in (coords or {}).items() if labels is not None}
    return dataset.assign_coords({dim: given.get(str(dim), np.arange(size)) for dim, size in dataset.sizes.items()})
