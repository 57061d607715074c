"""emcee. Walkers are not chains, so each chain here is an independent ensemble."""

from collections.abc import Callable

import emcee
import numpy as np
import xarray as xr

from bayescrime.errors import InputError
from bayescrime.inference.progress import Advance
from bayescrime.inference.settings import DRAWS, as_dataset, thinnings
from bayescrime.inference.whitening import Whitening

MAX_PARAMETERS = 50


def check_size(size: int) -> None:
    if size > MAX_PARAMETERS:
        raise InputError(
            f"emcee serves up to {MAX_PARAMETERS} parameters and this model has {size:,}. Use sampler='nuts'."
        )


def run_ensembles(
    log_density: Callable[[np.ndarray], np.ndarray],
    whitening: Whitening,
    *,
    draws: int | None,
    chains: int,
    seed: int,
    enough: Callable[[np.ndarray], bool],
    advance: Advance,
) -> tuple[np.ndarray, xr.Dataset]:
    """Points (chain, draw, coordinate) from a `log_density` of (walker, coordinate), and the sampler's statistics.

    A chain's draws are its walkers' paths laid end to end, so the effective sample size sees their autocorrelation.
    The ensembles run on until their points are `enough`.
    """

    def logp(points: np.ndarray) -> np.ndarray:
        return np.nan_to_num(log_density(points), nan=-np.inf, posinf=-np.inf, neginf=-np.inf)

    size, steps, draws = len(whitening.centre), thinnings(draws, chains), draws or DRAWS
    walkers = max(16, 2 * size + 4)
    each = -(-draws // walkers)
    # Differential evolution forgets a position in about three steps for each dimension.
    gap = 2 * size + 4
    burn = 12 * gap
    ensembles = []
    for sequence in np.random.SeedSequence(seed).spawn(chains):
        generator = np.random.RandomState(np.random.MT19937(sequence))
        moves = [
            (emcee.moves.DEMove(), 0.8),
            (emcee.moves.DEMove(gamma0=1.0), 0.1),
            (emcee.moves.StretchMove(), 0.1),
        ]
        ensemble = emcee.EnsembleSampler(walkers, size, logp, moves=moves, vectorize=True)
        start = np.array([whitening.position(z) for z in generator.normal(size=(walkers, size))])
        ensemble.run_mcmc(emcee.State(start, random_state=generator.get_state()), 1, skip_initial_state_check=True)
        ensembles.append(ensemble)

    for thinning in steps:
        length = burn + each * gap * thinning
        for done, ensemble in enumerate(ensembles):
            advance(done, chains)
            ensemble.run_mcmc(None, length - ensemble.iteration)
        paths = [e.get_chain(discard=burn, thin=gap * thinning).swapaxes(0, 1) for e in ensembles]
        points = np.array([path.reshape(-1, size)[:draws] for path in paths])
        if thinning == steps[-1] or enough(points):
            break
    lp = np.array([e.get_log_prob(discard=burn, thin=gap * thinning).T.ravel()[:draws] for e in ensembles])
    facts = {
        "sampler": "emcee",
        "seed": seed,
        "walkers": walkers,
        "steps": length - burn,
        "autocorrelation_time": max(e.get_autocorr_time(discard=burn, tol=0).max() for e in ensembles),
        "acceptance_fraction": np.mean([e.acceptance_fraction for e in ensembles]),
    }
    return points, as_dataset({"lp": lp}).assign_attrs(facts)
