import numpy as np

from bayescrime.baselines.network import DropoutNetwork


def test_it_learns_what_no_linear_model_can():
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=(8000, 2)).repeat(7, axis=1)
    y = x[:, 0] != x[:, -1]
    chance = DropoutNetwork(0).fit(x[:7000], y[:7000]).predict_proba(x[7000:])[:, 1]
    assert np.mean((chance > 0.5) == y[7000:]) > 0.99
