import numpy as np
import pytest
from scipy import integrate, optimize

from bayescrime.baselines import CellSEPP, ParametricSEPP
from bayescrime.baselines.excitation import with_offspring


@pytest.mark.parametrize("dates", [False, True])
def test_the_parametric_fit_recovers_the_simulated_process(cascade, square, dates):
    incidents = cascade(1, seeds=6000, days=2000, decay=10, dates=dates)
    process = ParametricSEPP().fit(incidents, square).rule.rule
    assert process.branching_ratio == pytest.approx(0.5, abs=0.04)
    assert process.decay_days == pytest.approx(10, rel=0.1)
    assert (process.spread_x_m, process.spread_y_m) == pytest.approx((80, 140), rel=0.08)
    assert process.background.sum() == pytest.approx(3, rel=0.08)


def test_the_e_step_is_the_sum_over_all_pairs(cascade, square):
    model = ParametricSEPP(max_days=20, max_distance_m=300)
    history = model.fit(cascade(2, seeds=500, days=100), square).history
    lag, dx, dy = (values[:, None] - values for values in (history.day, history.x, history.y))
    near = (lag > 0) & (lag < 20) & (np.abs(dx) < 300) & (np.abs(dy) < 300)
    trigger = near * 0.4 * 0.2 * np.exp(-0.2 * np.abs(lag) - (dx / 90) ** 2 / 2 - (dy / 120) ** 2 / 2)
    trigger /= 2 * np.pi * 90 * 120
    parent = trigger / (3e-7 + trigger.sum(axis=1, keepdims=True))
    dense = [(parent * term).sum() for term in (1, lag, dx**2, dy**2)]
    assert model._parentage(history, np.full(len(lag), 3e-7), 0.4, 0.2, 90, 120) == pytest.approx(dense)


def test_repeated_addresses_do_not_collapse_the_spread(cascade, square):
    process = ParametricSEPP().fit(cascade(3, seeds=500, days=200, spread=0), square).rule.rule
    assert (process.spread_x_m, process.spread_y_m) == pytest.approx((50, 50))


def test_the_cell_fit_maximises_a_dense_likelihood(cascade, square):
    fit = CellSEPP(cell_size=2000).fit(cascade(4, seeds=250, days=1000, spread=0), square)
    day, cell, days = fit.history.day, fit.history.cell, fit.history.days
    lag = day[:, None] - day
    target, source = np.nonzero((lag > 0) & (cell[:, None] == cell))

    def loss(logs):
        branching, decay, *levels = np.exp(logs)
        excited = np.bincount(target, branching / decay * np.exp(-lag[target, source] / decay), len(day))
        total = sum(levels) * days + branching * (1 - np.exp((day - days) / decay)).sum()
        return total - np.log(np.array(levels)[cell] + excited).sum()

    best = np.exp(optimize.minimize(loss, np.log([0.3, 2, 0.1, 0.1, 0.1, 0.1])).x)
    process = fit.rule.rule
    assert [process.branching_ratio, process.decay_days, *process.background] == pytest.approx(best, rel=0.01)


@pytest.mark.parametrize("model", [CellSEPP(cell_size=1000), ParametricSEPP(cell_size=1000, max_days=30)])
def test_no_contagion_is_found_where_there_is_none(cascade, square, model):
    fit = model.fit(cascade(5, seeds=3000, days=600, branching=0), square)
    assert fit.forecast(30).expected.sum() == pytest.approx(150, rel=0.05)
    assert fit.rule.rule.branching_ratio < 0.1


@pytest.mark.parametrize("branching", [0, 0.6, 1, 1.2])
def test_offspring_within_the_window_follow_their_equation(branching):
    def slopes(_, state):
        return [-0.25 * state[0] + branching * 0.25 * (2 + state[0]), 2 + state[0]]

    total = integrate.solve_ivp(slopes, (0, 14), [3, 0], rtol=1e-9).y[1, -1]
    assert with_offspring(np.array([2.0]), np.array([3.0]), branching, 0.25, 14) == pytest.approx([total], 1e-5)
