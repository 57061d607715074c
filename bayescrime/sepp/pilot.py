"""A few hundred gradients spent before sampling, to find the mode and a geometry in which NUTS takes long steps."""

from collections.abc import Mapping

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, logit

from bayescrime.inference import Density, SparseRoot, Whitening, whiten_at_mode
from bayescrime.sepp.calendar import cosine_basis
from bayescrime.sepp.compression import compress, scan
from bayescrime.sepp.draws import Draws
from bayescrime.sepp.field import fit_roughness
from bayescrime.sepp.graph import DISTRICT_SD, INTERCEPT_SD, build_model, mean_level
from bayescrime.sepp.priors import KERNEL, WANDER
from bayescrime.sepp.problem import Problem

_ROUNDS = 4
# Kernels whose log posterior is within this of the best keep an exact likelihood, to `_TOLERANCE`.
_PLAUSIBLE = 12.0
_TOLERANCE = 0.15


class Pilot:
    """Attributes: the `density` with its guides filled in, and the `whitening` to sample it with."""

    def __init__(self, problem: Problem, backend: str) -> None:
        self.problem, self.model = problem, build_model(problem)
        self.density = Density(self.model, backend)
        self.size = self.density.size
        self.x, self.blur = np.zeros((2, self.size))
        self._low, self._high = np.array([problem.ranges[name] for name in KERNEL]).T
        self._kernel = self._positions(KERNEL)
        self._start()
        for _ in range(_ROUNDS if problem.full else 2):
            self._choose_kernel()
            self.x = self._whiten().climb(self, steps=40)
            self._measure()
        self.whitening = self._whiten()
        spread = self.whitening.shear[:, self._kernel]
        around = (
            self.x[self._kernel] + 1.6 * np.random.default_rng(0).normal(size=(300, len(spread))) @ spread
        )
        kernels, score = scan(problem, self.background)
        plausible = np.vstack([self._constrain(around), kernels[score > score.max() - _PLAUSIBLE]])
        self.compressed = compress(problem, plausible, self.rate, _TOLERANCE)
        self._set(self.compressed)

    def __call__(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        """The log density and gradient, averaged over a typical displacement of the local effects and its opposite.

        At the plain mode thousands of effects sit on their own data, and leave the kernel and the slow term nothing
        to explain. This average peaks where the posterior's mass is.
        """
        (above, up), (below, down) = self.density(x + self.blur), self.density(x - self.blur)
        return (above + below) / 2, (up + down) / 2

    def _start(self) -> None:
        """A crude background: each part's own count, pulled towards the city's."""
        problem, city = self.problem, self.problem.city
        days, counts = problem.events.days, np.bincount(problem.events.part, minlength=city.n_parts)
        if problem.full:
            level = (counts + 1.5) / (city.share * days + 1.5 / np.exp(mean_level(problem)))
            for name in WANDER:
                self.x[self.density.slices[name]] = np.log(problem.priors[name].distribution.median())
            self.x[self.density.slices["cell_sd"]] = np.log(0.5)
            self.x[self.density.slices["slow_share"]] = logit(0.35)
            expected = level * city.share * days
            self._cell_guides(np.log(level) + counts / expected - 1, expected)
            waves = np.zeros((city.n_districts, problem.calendar.n_periods - 1))
            self._set({"wander_precision": np.full(city.n_districts, 1e-3), "wander_estimate": waves})
        else:
            levels = (problem.reports + 0.5) / city.by_district(city.share) / days
            self.x[self.density.slices["log_level"]] = np.log(levels)
            level = levels[city.district]
        self.rate = level[problem.events.part]
        self.background = self.rate / (level @ city.share * days)
        self._fresh = True

    def _choose_kernel(self) -> None:
        """Jump to the scan's best kernel at first, and later only if that beats the one reached by climbing."""
        kernels, score = scan(self.problem, self.background)
        best = kernels[score.argmax()]
        candidates = np.array([self._unconstrain(best), self.x[self._kernel]])[: 1 if self._fresh else 2]
        nearby = candidates[:, None] + 0.6 * np.random.default_rng(0).normal(size=(80, 3))
        self._set(compress(self.problem, self._constrain(nearby.reshape(-1, 3)), self.rate, 3 * _TOLERANCE))
        moved = self.x.copy()
        moved[self._kernel] = candidates[0]
        if self._fresh or self(moved)[0] > self(self.x)[0]:
            self.x, self._fresh = moved, False

    def _measure(self) -> None:
        """What the data say of each pooled effect, near the current point."""
        both = [self._say(self.x + sign * self.blur) for sign in (1, -1)]
        say = {name: (both[0][name] + both[1][name]) / 2 for name in both[0]}
        self.background, self.rate = say["background"], say["rate"]
        if not self.problem.full:
            return
        precision = (say["expected"] - say["doubt"]).clip(min=0.3 * say["expected"])
        self._cell_guides(say["log_level"] + (say["counts"] - say["expected"]) / precision, precision)
        self._set({name: say[name] for name in ("wander_precision", "wander_estimate")})
        self.x[self._positions(["city_raw", "own_raw"])] = 0.0

    def _say(self, x: np.ndarray) -> dict[str, np.ndarray]:
        problem, city, calendar = self.problem, self.problem.city, self.problem.calendar
        draws = Draws.of(problem, {name: value[None] for name, value in self.density.expand(x).items()})
        background, data = draws.background(0), problem.background_data
        at_events, by_week = background.at_events(data), background.by_week(data)
        weights = problem.dictionary.likelihood_weights(draws.kernel, problem.events.tick)
        rate = at_events + problem.excitation(weights)[:, 0].clip(min=0)

        steady = data | {name: 0 * data[name] for name in ("event_recent", "week_recent")}
        own = background.at_events(steady) / rate
        days = background.by_week(steady).sum(axis=1) / background.district_level

        share = at_events / rate
        counts = np.bincount(data["event_district_week"], share, by_week.size).reshape(by_week.shape)
        precision = by_week.sum(axis=1) / calendar.n_periods * (share @ share) / share.sum()
        path = draws.wander[0] + calendar.period_means @ np.log(draws.trend(problem.weeks)[0])
        path += (counts - by_week) @ (calendar.period_means > 0).T / precision[:, None]
        return {
            "background": at_events / by_week.sum(),
            "rate": rate,
            "log_level": np.log(background.level),
            "expected": draws.level[0] * days[city.district],
            "counts": np.bincount(problem.events.part, own, city.n_parts),
            "doubt": np.bincount(problem.events.part, own * (1 - own), city.n_parts),
            "wander_precision": precision,
            "wander_estimate": path @ cosine_basis(calendar.n_periods).T,
        }

    def _cell_guides(self, estimate: np.ndarray, precision: np.ndarray) -> None:
        """Fit the smooth level to Gaussian stand-ins for the counts: each part's log level, and its precision."""
        problem, city = self.problem, self.problem.city
        weight = precision / (1 + precision * np.exp(2 * self.x[self.density.slices["cell_sd"]]))
        districts = sp.eye_array(city.n_districts, format="csr")[city.district]
        linear = np.ones((city.n_parts, 1)), districts, problem.standard_covariates, problem.field.design
        design = sp.hstack([sp.csr_array(block) for block in linear], format="csr")
        effect_sd = np.subtract(*problem.priors["effect"].distribution.ppf([0.84, 0.16])) / 2
        sds = np.repeat(
            [INTERCEPT_SD, DISTRICT_SD, effect_sd], [1, city.n_districts, problem.covariates.shape[1]]
        )
        step_sd, mode, self.precision = fit_roughness(
            problem.field,
            design.T @ (design * weight[:, None]),
            design.T @ (weight * (estimate - mean_level(problem))),
            sp.diags_array(1 / sds**2),
            float(self.model["field_step_sd"].get_value()),
        )
        self._set(
            {"cell_precision": precision, "cell_estimate": estimate, "field_step_sd": np.array(step_sd)}
        )
        slices = self.density.slices
        self.x[slices["intercept"].start : slices["field_raw"].stop] = mode
        self.x[slices["cell_raw"]] = 0.0
        knots = self.problem.field.size
        self.blur = np.random.default_rng(0).choice([-1.0, 1.0], self.size)
        self.blur[slices["field_raw"]] = SparseRoot(self.precision[-knots:, -knots:]).times(self.blur[:knots])
        pooled = self._positions(["field_raw", "cell_raw", "own_raw"])
        self.blur[np.setdiff1d(np.arange(self.size), pooled)] = 0.0

    def _whiten(self) -> Whitening:
        if not self.problem.full:
            return whiten_at_mode(self.density, self.x)
        clock = self._positions(["time_effect", "rhythm_contrast"])
        root = SparseRoot(sp.block_diag([self.precision, self._curvature(clock)]))
        scale = np.ones(self.density.size)
        scale[self._positions(WANDER)] = 0.4
        head = self._positions([*KERNEL, "cell_sd", "slow_share", "slow_mix_raw"])
        field = slice(self.density.slices["intercept"].start, clock[-1] + 1)
        return Whitening.at(self, self.x, head=head, scale=scale, field=field, root=root)

    def _curvature(self, positions: np.ndarray) -> np.ndarray:
        gradient, step = self.density(self.x)[1], 1e-5
        moved = (self.x + step * (np.arange(len(self.x)) == position) for position in positions)
        rows = np.array([(gradient - self.density(x)[1])[positions] / step for x in moved])
        values, vectors = np.linalg.eigh((rows + rows.T) / 2)
        return (vectors * values.clip(min=1.0)) @ vectors.T

    def _positions(self, names: list[str]) -> np.ndarray:
        return np.r_[tuple(self.density.slices[name] for name in names)]

    def _constrain(self, kernels: np.ndarray) -> np.ndarray:
        return self._low + (self._high - self._low) * expit(kernels.clip(-12, 12))

    def _unconstrain(self, kernel: np.ndarray) -> np.ndarray:
        return logit((kernel - self._low) / (self._high - self._low))

    def _set(self, data: Mapping[str, np.ndarray]) -> None:
        for name, value in data.items():
            self.model[name].set_value(np.asarray(value, float), borrow=True)
        self.density.refresh()
