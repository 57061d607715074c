"""NUTS, by nutpie, on a compiled density."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache

import numpy as np
import nutpie
from nutpie.compiled_pyfunc import from_pyfunc

from bayescrime.inference.density import Density
from bayescrime.inference.jumps import Jump
from bayescrime.inference.progress import Advance
from bayescrime.inference.whitening import Whitening

Draws = dict[str, np.ndarray]
# A variable with more values than this is kept in single precision.
_LARGE = 200
_STATISTICS = {
    "diverging": "diverging",
    "energy": "energy",
    "logp": "lp",
    "n_steps": "n_steps",
    "depth": "tree_depth",
    "step_size": "step_size",
    "mean_tree_accept": "acceptance_rate",
}


def record(density: Density, x: np.ndarray, keep: Sequence[str]) -> Draws:
    """The variables of one draw, and its unconstrained `position`."""
    values = {**density.expand(x), "position": x}
    return {name: values[name].astype(np.float32) if values[name].size > _LARGE else values[name] for name in keep}


def stack(chains: Sequence[Sequence[Draws]], names: Sequence[str]) -> Draws:
    """Recorded draws as arrays (chain, draw, ...)."""
    return {name: np.array([[draw[name] for draw in chain] for chain in chains]) for name in names}


def run_nuts(
    density: Density,
    whitening: Whitening | None,
    *,
    keep: Sequence[str],
    draws: int,
    chains: int,
    tune: int,
    seed: int,
    target_accept: float,
    max_depth: int,
    thinnings: Sequence[int],
    watch: Sequence[str],
    enough: Callable[[Draws], bool],
    advance: Advance,
    jump: Jump | None,
) -> tuple[Draws, Draws]:
    """Variables and sampler statistics, each (chain, draw, ...).

    The chains run on, and are thinned to `draws`, until the `watch` variables are `enough`. That is decided at
    fixed lengths, so the result does not depend on how the threads were scheduled.
    """
    centre = np.zeros(density.size) if whitening else density.initial_point()
    recorded: list[list[Draws]] = [[] for _ in range(chains)]
    slots = itertools.count()

    def logp(z: np.ndarray) -> tuple[float, np.ndarray]:
        if whitening is None:
            return density(z)
        value, gradient = density(whitening.position(z))
        return value, whitening.pull(gradient)

    def recorder(*_: int) -> Callable[[np.ndarray], Draws]:
        # nutpie does not say which chain is asking, so each takes a slot and leaves its number in the trace.
        take_slot = cache(lambda: next(slots))

        def expand(z: np.ndarray) -> Draws:
            slot = take_slot()
            number = len(recorded[slot]) + 1 - tune
            wanted = any(0 < number <= draws * step and number % step == 0 for step in thinnings)
            x = whitening.position(z) if whitening and wanted else np.array(z)
            if jump and wanted:
                # Slots are taken in no fixed order, so the position itself tells the chains' streams apart.
                x = jump(density, x, np.random.default_rng([seed, number, *x[:2].view(np.uint64)]))
            recorded[slot].append(record(density, x, keep) if wanted else {})
            return {"slot": np.full(1, float(slot))}

        return expand

    compiled = from_pyfunc(
        density.size,
        lambda: logp,
        recorder,
        [np.dtype(float)],
        [(1,)],
        ["slot"],
        make_initial_point_fn=lambda s: centre + np.random.default_rng(s).uniform(-1.5, 1.5, density.size),
    )
    density(whitening.centre if whitening else centre)  # Compile here, where Ctrl-C can reach it.
    settings = {"draws": draws * thinnings[-1], "tune": tune, "chains": chains, "cores": chains, "seed": seed}
    trace = None
    with _running(compiled, **settings, target_accept=target_accept, maxdepth=max_depth) as sampler:
        for thinning in thinnings:
            length = tune + draws * thinning
            # A chain stores a draw's statistics after it hands over the draw, so wait for the next one.
            while trace is None and min(map(len, recorded)) <= length:
                advance(sum(min(len(chain), length) for chain in recorded), length * chains)
                with suppress(TimeoutError):
                    trace = sampler.wait(timeout=0.05)
            order = (sampler.inspect() if trace is None else trace).posterior["slot"].values[:, 0, 0]
            thinned = [recorded[int(slot)][tune + thinning - 1 : length : thinning] for slot in order]
            if thinning == thinnings[-1] or enough(stack(thinned, watch)):
                break
        trace = (sampler.abort() if trace is None else trace).isel(draw=slice(draws * thinning))
    blocks = {
        name: trace.sample_stats[theirs].values.reshape(chains, draws, thinning) for theirs, name in _STATISTICS.items()
    }
    statistics = {name: block[..., -1] for name, block in blocks.items()}
    statistics |= {"diverging": blocks["diverging"].any(-1), "n_steps": blocks["n_steps"].sum(-1)}
    return stack(thinned, keep), statistics


@contextmanager
def _running(compiled: object, **settings: float) -> Iterator["nutpie.sample._BackgroundSampler"]:
    sampler = nutpie.sample(compiled, blocking=False, progress_bar=False, save_warmup=False, **settings)
    try:
        yield sampler
    except KeyboardInterrupt:
        sampler.cancel()
        raise
