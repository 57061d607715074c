"""emcee on a compiled density. Walkers are not chains, so each chain here is an independent ensemble."""

from collections.abc import Callable, Sequence

import emcee
import numpy as np

from bayescrime.errors import InputError
from bayescrime.inference.density import Density
from bayescrime.inference.nuts import Draws, record, stack
from bayescrime.inference.progress import Advance
from bayescrime.inference.whitening import Whitening

MAX_PARAMETERS = 50


def check_size(density: Density) -> None:
    if density.size > MAX_PARAMETERS:
        raise InputError(
            f"emcee serves up to {MAX_PARAMETERS} parameters and this model has {density.size:,}. Use sampler='nuts'."
        )


def run_ensembles(
    density: Density,
    whitening: Whitening,
    *,
    keep: Sequence[str],
    draws: int,
    chains: int,
    seed: int,
    thinnings: Sequence[int],
    watch: Sequence[str],
    enough: Callable[[Draws], bool],
    advance: Advance,
) -> tuple[Draws, Draws, dict[str, float]]:
    """Variables and sampler statistics (chain, draw, ...), and the ensembles' size and autocorrelation time.

    A chain's draws are its walkers' paths laid end to end, so the effective sample size sees their autocorrelation.
    """

    def logp(z: np.ndarray) -> float:
        value = density(whitening.position(z))[0]
        return value if np.isfinite(value) else -np.inf

    walkers = max(16, 2 * density.size + 4)
    each = -(-draws // walkers)
    # Differential evolution forgets a position in about three steps for each dimension.
    gap = 2 * density.size + 4
    burn = 12 * gap
    ensembles = []
    for sequence in np.random.SeedSequence(seed).spawn(chains):
        generator = np.random.RandomState(np.random.MT19937(sequence))
        moves = [
            (emcee.moves.DEMove(), 0.8),
            (emcee.moves.DEMove(gamma0=1.0), 0.1),
            (emcee.moves.StretchMove(), 0.1),
        ]
        ensemble = emcee.EnsembleSampler(walkers, density.size, logp, moves=moves)
        start = generator.normal(size=(walkers, density.size))
        ensemble.run_mcmc(emcee.State(start, random_state=generator.get_state()), 1)
        ensembles.append(ensemble)

    for thinning in thinnings:
        length = burn + each * gap * thinning
        for done, ensemble in enumerate(ensembles):
            advance(done, chains)
            ensemble.run_mcmc(None, length - ensemble.iteration)
        paths = [e.get_chain(discard=burn, thin=gap * thinning).swapaxes(0, 1) for e in ensembles]
        points = [path.reshape(-1, density.size)[:draws] for path in paths]
        recorded = [[record(density, whitening.position(z), keep) for z in chain] for chain in points]
        if thinning == thinnings[-1] or enough(stack(recorded, watch)):
            break
    lp = np.array([e.get_log_prob(discard=burn, thin=gap * thinning).T.ravel()[:draws] for e in ensembles])
    facts = {
        "walkers": walkers,
        "steps": length - burn,
        "autocorrelation_time": max(e.get_autocorr_time(discard=burn, tol=0).max() for e in ensembles),
        "acceptance_fraction": np.mean([e.acceptance_fraction for e in ensembles]),
    }
    return stack(recorded, keep), {"lp": lp}, facts
