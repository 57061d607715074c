"""From the dictionary's hundreds of columns to the dozen combinations that the posterior can tell apart."""

import itertools

import numpy as np

from bayescrime.sepp.priors import KERNEL
from bayescrime.sepp.problem import Problem

_MOST_EVENTS = 40_000
_BRANCHING = (0.003, 0.015, 0.04, 0.1, 0.2, 0.35, 0.55, 0.8)


def _thinned(problem: Problem) -> tuple[slice, int]:
    stride = -(-len(problem.events) // _MOST_EVENTS)
    return slice(None, None, stride), stride


def scan(problem: Problem, background: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Kernels (n, 3) on a grid over their whole range, and their log posterior on the log scale.

    `background` is the rate at each event of a background that integrates to 1. It is scaled so that the total
    is right for each kernel. Weak contagion can have several modes, and this finds the highest.
    """
    decays, spreads = (
        np.geomspace(*problem.ranges[name], 2 * n + 1)[1::2]
        for name, n in zip(KERNEL[1:], (8, 9), strict=True)
    )
    kernels = np.array(list(itertools.product(_BRANCHING, decays, spreads)))
    weights = problem.dictionary.likelihood_weights(kernels, problem.events.tick).astype(np.float32)
    triggered = weights @ problem.integrals.sum(axis=0)
    rest = (len(problem.events) - triggered).clip(min=0.01 * len(problem.events))
    rows, stride = _thinned(problem)
    columns, background = problem.columns(rows), background[rows, None].astype(np.float32)
    score = -(triggered + rest).astype(float)
    for block in np.array_split(np.arange(len(kernels)), 8):
        rates = (columns @ weights[block].T).clip(min=0) + background * rest[block]
        score[block] += stride * np.log(rates).sum(axis=0, dtype=float)
    for name, values in zip(KERNEL, kernels.T, strict=True):
        score += problem.priors[name].distribution.logpdf(values) + np.log(values)
    return kernels, score


def compress(
    problem: Problem, kernels: np.ndarray, rate: np.ndarray, tolerance: float
) -> dict[str, np.ndarray]:
    """The graph's data for the fewest columns that give the log likelihood of `kernels` to about `tolerance`.

    They are principal components in the metric of the Fisher information, given the `rate` at each event.
    """
    dictionary = problem.dictionary
    weights = dictionary.likelihood_weights(kernels, problem.events.tick)
    totals = problem.integrals.sum(axis=0, dtype=float)
    rows, stride = _thinned(problem)
    relative = problem.columns(rows) / rate[rows, None]
    # The second term holds the kernel's total in place where no pair of events does.
    metric = stride * relative.T @ relative + np.outer(totals, totals) / np.sqrt(len(problem.events))
    values, vectors = np.linalg.eigh(metric)
    root = vectors * np.sqrt(values.clip(min=0))
    left, sizes, right = np.linalg.svd(weights @ root, full_matrices=False)
    missed = np.cumsum((left * sizes)[:, ::-1] ** 2, axis=1).max(axis=0)[::-1]
    rank = max(int(np.sum(missed > tolerance**2)), 3)
    basis = (left[:, :rank] / sizes[:rank].clip(min=1e-12)).T @ weights
    to_basis = (right[:rank] @ root.T).reshape(rank, len(dictionary.nodes), len(dictionary.decay_rates), -1)
    return {
        "projection": (dictionary.in_time.T @ to_basis @ dictionary.in_space).reshape(rank, -1),
        "event_columns": np.ascontiguousarray(problem.excitation(basis).T),
        "column_totals": basis @ totals,
    }
