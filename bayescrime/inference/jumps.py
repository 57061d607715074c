"""Metropolis jumps between the modes of a few coordinates, which NUTS crosses only slowly."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from bayescrime.inference.whitening import Objective

_DEGREES = 5
_PARTICLES = 500
_TRIES = 6


@dataclass(frozen=True)
class Jump:
    """Independence proposals for the coordinates `where`, from Student kernels around `particles` (n, coordinate).

    A jump leaves the posterior unchanged, so a draw that has made some is still a posterior draw. It has forgotten
    which mode its chain was in.
    """

    where: np.ndarray
    particles: np.ndarray
    width: np.ndarray

    @classmethod
    def learn(cls, where: np.ndarray, log_density: Callable[[np.ndarray], np.ndarray], start: np.ndarray) -> "Jump":
        """Fit the proposal to an approximate `log_density` by repeated importance sampling, from the points `start`."""
        rng = np.random.default_rng(0)
        points, log_weight = start, log_density(start)
        for round_ in range(4):
            # Weights are flattened until a tenth of the points count, so that no mode is lost early.
            powers = np.geomspace(1, 1e-4, 40)
            weights = softmax(powers[:, None] * log_weight, axis=1)
            weight = weights[np.argmax((weights**2).sum(axis=1) < 10 / _PARTICLES)]
            particles = points[rng.choice(len(points), _PARTICLES, p=weight)]
            jump = cls(where, particles, 0.35 * particles.std(axis=0) + 0.7 / 3**round_)
            if round_ < 3:
                points = jump.propose(_PARTICLES, rng)
                log_weight = log_density(points) - jump.log_proposal(points)
        return jump

    def propose(self, n: int, rng: np.random.Generator) -> np.ndarray:
        return rng.choice(self.particles, n) + self.width * rng.standard_t(_DEGREES, (n, len(self.where)))

    def log_proposal(self, points: np.ndarray) -> np.ndarray:
        z = (points[:, None] - self.particles) / self.width
        return logsumexp(-(_DEGREES + 1) / 2 * np.log1p(z**2 / _DEGREES).sum(axis=-1), axis=1)

    def acceptance(self, density: Objective, x: np.ndarray) -> float:
        """The share of a dozen jumps in a row, from `x`, that move."""
        rng, path = np.random.default_rng(0), [x]
        for _ in range(12):
            path.append(self(density, path[-1], rng))
        return float(np.diff(path, axis=0).any(axis=1).mean())

    def __call__(self, density: Objective, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        points = np.vstack([x[self.where], self.propose(_TRIES, rng)])
        trial, current, best = x.copy(), -np.inf, points[0]
        for point, log_proposal in zip(points, self.log_proposal(points), strict=True):
            trial[self.where] = point
            weight = density(trial)[0] - log_proposal
            if weight > current - rng.exponential():
                current, best = weight, point
        trial[self.where] = best
        return trial
