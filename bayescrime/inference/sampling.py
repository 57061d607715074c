"""From one PyMC model to a DataTree, by NUTS or emcee."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from threadpoolctl import threadpool_limits

from bayescrime.errors import InputError
from bayescrime.inference.density import Density
from bayescrime.inference.diagnosis import mixed
from bayescrime.inference.ensemble import check_size, run_ensembles
from bayescrime.inference.nuts import Draws, run_nuts
from bayescrime.inference.progress import progress_bar
from bayescrime.inference.whitening import Whitening, whiten_at_mode

DRAWS = 500
_THINNINGS = (1, 2, 4, 8)
_TOTALS = ["log_prior", "log_likelihood"]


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


def settle_seed(seed: int | None) -> int:
    """The seed to use and record: the caller's, or a fresh one."""
    if seed is None:
        return int(np.random.default_rng().integers(2**31))
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed must be a whole number, 0 or more, not {seed!r}.")
    return int(seed)


def sample(
    model: pm.Model | Density,
    *,
    sampler: str = "nuts",
    draws: int | None = None,
    chains: int = 4,
    seed: int | None = None,
    backend: str = "numba",
    progress: bool = True,
    keep: Sequence[str] | None = None,
    watch: Sequence[str] | None = None,
    whitening: Whitening | None = None,
    tune: int = 400,
    target_accept: float = 0.85,
    max_depth: int = 10,
    label: str = "Sampling",
) -> xr.DataTree:
    """Sample a model. The result has `posterior`, `sample_stats`, and the totals `log_prior` and `log_likelihood`.

    Parameters
    ----------
    draws
        Draws kept from each chain. By default 500, from chains that run up to eight times as long, and are thinned,
        until the `watch` variables have mixed. A run with divergences is then repeated with shorter steps.
    keep, watch
        The variables to return (by default all), and those that must mix (by default those kept).
    whitening
        Where the chains start and how the sampler's space is scaled. emcee's default is the Laplace approximation.
    """
    check_settings(sampler, draws, chains, backend)
    seed = settle_seed(seed)
    facts: dict[str, Any] = {}
    with progress_bar(label, progress) as advance, threadpool_limits(1), np.errstate(all="ignore"):
        density = model if isinstance(model, Density) else Density(model, backend)
        kept = list(keep or density.names[: -len(_TOTALS)])
        settings: dict[str, Any] = {
            "keep": kept + _TOTALS,
            "watch": watch or kept,
            "draws": draws or DRAWS,
            "chains": chains,
            "seed": seed,
            "thinnings": (1,) if draws or chains == 1 else _THINNINGS,
            "enough": mixed,
            "advance": advance,
        }
        if sampler == "emcee":
            check_size(density)
            values, statistics, facts = run_ensembles(
                density, whitening or whiten_at_mode(density), **settings
            )
        else:
            for careful, accept in enumerate([target_accept, 0.95, 0.99][: 1 if draws else None]):
                values, statistics = run_nuts(
                    density,
                    whitening,
                    tune=tune,
                    target_accept=accept,
                    max_depth=max_depth + careful,
                    **settings,
                )
                if not statistics["diverging"].any():
                    break
    facts |= {"sampler": "emcee" if sampler == "emcee" else "nuts", "seed": seed, "backend": density.backend}
    groups = {name: as_dataset({"total": values.pop(name)}) for name in _TOTALS}
    groups["posterior"] = as_dataset(values, density.model.named_vars_to_dims, density.model.coords)
    groups["sample_stats"] = as_dataset(statistics).assign_attrs(facts)
    return xr.DataTree.from_dict(groups)


def as_dataset(values: Draws, dims: Any = None, coords: Any = None) -> xr.Dataset:
    """Label arrays (chain, draw, ...) with the `dims` of each name and the `coords` of each dimension."""
    dataset = xr.Dataset()
    for name, array in values.items():
        own = (dims or {}).get(name) or [f"{name}_dim_{axis}" for axis in range(array.ndim - 2)]
        dataset[name] = ("chain", "draw", *own), array
    given = {dim: list(labels) for dim, labels in (coords or {}).items() if labels is not None}
    return dataset.assign_coords(
        {dim: given.get(str(dim), np.arange(size)) for dim, size in dataset.sizes.items()}
    )
