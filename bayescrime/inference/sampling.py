"""From one PyMC model to a DataTree, by NUTS or emcee."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from threadpoolctl import threadpool_limits

from bayescrime.inference.density import Density
from bayescrime.inference.diagnosis import mixed
from bayescrime.inference.ensemble import check_size, run_ensembles
from bayescrime.inference.jumps import Jump
from bayescrime.inference.nuts import Draws, record, run_nuts, stack
from bayescrime.inference.progress import progress_bar
from bayescrime.inference.settings import DRAWS, as_dataset, check_settings, settle_seed, thinnings
from bayescrime.inference.whitening import Whitening, whiten_at_mode

_TOTALS = ["log_prior", "log_likelihood"]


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
    enough: Callable[[Draws], bool] = mixed,
    whitening: Whitening | None = None,
    jump: Jump | None = None,
    tune: int = 400,
    target_accept: float = 0.85,
    max_depth: int = 10,
    label: str = "Sampling",
) -> xr.DataTree:
    """Sample a model. The result has `posterior`, `sample_stats`, and the totals `log_prior` and `log_likelihood`.

    Parameters
    ----------
    draws
        Draws kept from each chain. By default 400, from chains that run up to eight times as long, and are thinned,
        until the `watch` variables have mixed. A run with divergences is then repeated with shorter steps.
    keep, watch
        The variables to return (by default all), and those that must mix (by default those kept).
    enough
        The test of the `watch` variables, each (chain, draw, ...), that lets the chains stop.
    whitening
        Where the chains start and how the sampler's space is scaled. emcee's default is the Laplace approximation.
    jump
        Metropolis jumps that each of NUTS's draws makes before it is kept.
    """
    check_settings(sampler, draws, chains, backend)
    seed = settle_seed(seed)
    with progress_bar(label, progress) as advance, threadpool_limits(1), np.errstate(all="ignore"):
        density = model if isinstance(model, Density) else Density(model, backend)
        kept = list(keep or density.names[: -len(_TOTALS)])
        watched = watch or kept
        settings: dict[str, Any] = {"chains": chains, "seed": seed, "advance": advance}
        if sampler == "emcee":
            check_size(density.size)
            points, statistics = run_ensembles(
                lambda walkers: np.array([density(x)[0] for x in walkers]),
                whitening or whiten_at_mode(density),
                draws=draws,
                enough=lambda points: enough(_recorded(density, points, watched)),
                **settings,
            )
            values = _recorded(density, points, kept + _TOTALS)
        else:
            for careful, accept in enumerate([target_accept, 0.95, 0.99][: 1 if draws else None]):
                values, by_draw = run_nuts(
                    density,
                    whitening,
                    keep=kept + _TOTALS,
                    watch=watched,
                    draws=draws or DRAWS,
                    thinnings=thinnings(draws, chains),
                    enough=enough,
                    jump=jump,
                    tune=tune,
                    target_accept=accept,
                    max_depth=max_depth + careful,
                    **settings,
                )
                if not by_draw["diverging"].any():
                    break
            statistics = as_dataset(by_draw).assign_attrs(sampler="nuts", seed=seed)
    groups = {name: as_dataset({"total": values.pop(name)}) for name in _TOTALS}
    groups["posterior"] = as_dataset(values, density.model.named_vars_to_dims, density.model.coords)
    groups["sample_stats"] = statistics.assign_attrs(backend=density.backend)
    return xr.DataTree.from_dict(groups)


def _recorded(density: Density, points: np.ndarray, names: Sequence[str]) -> Draws:
    return stack([[record(density, x, names) for x in chain] for chain in points], names)
