"""The deep network of Lin, Yen and Yu (2018): nine ReLU layers of 100 units, with dropout of 0.2.

The authors took plain gradient steps on one row at a time. Here the steps are Adam's, on batches, with
their learning rate and number of epochs. Needs the `jax` extra.
"""

from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
import optax
from scipy.special import expit

_HIDDEN = (100,) * 9
_DROPOUT = 0.2
_EPOCHS = 45
_BATCH = 512
# On a coarse grid, 45 epochs are only a few dozen batches: too few for nine layers to learn anything.
_FEWEST_STEPS = 300
_OPTIMISER = optax.adam(0.001)

type _Layers = list[tuple[jax.Array, jax.Array]]


class DropoutNetwork:
    """A binary classifier with scikit-learn's `fit` and `predict_proba`."""

    def __init__(self, random_state: int | None = None) -> None:
        self.random_state = random_state

    def fit(self, x: np.ndarray, y: np.ndarray) -> "DropoutNetwork":
        """Train on `x` (row, feature), scaled to about 0 to 1, and booleans `y` (row,)."""
        rng = np.random.default_rng(self.random_state)
        x, y = x.astype(np.float32), y.astype(np.float32)
        widths = (x.shape[1], *_HIDDEN, 1)
        layers = [
            (rng.uniform(-1, 1, (m, n)).astype(np.float32) * (6 / (m + n)) ** 0.5, np.zeros(n, np.float32))
            for m, n in pairwise(widths)
        ]
        state = _OPTIMISER.init(layers)
        steps = max(_EPOCHS * len(x) // _BATCH, _FEWEST_STEPS)
        rows = np.concatenate([rng.permutation(len(x)) for _ in range(steps * _BATCH // len(x) + 1)])
        for batch in rows[: steps * _BATCH].reshape(steps, _BATCH):
            # NumPy makes random bytes several times faster than JAX does on a CPU.
            noise = rng.bit_generator.random_raw(_BATCH * sum(widths[:-1]) // 8).view(np.uint8)
            layers, state = _step(layers, state, x[batch], y[batch], noise.reshape(-1, _BATCH))
        self.layers_ = jax.device_get(layers)
        return self

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        """Probabilities of the two classes, (row, 2)."""
        for weights, bias in self.layers_[:-1]:
            x = np.maximum(x @ weights + bias, 0)
        weights, bias = self.layers_[-1]
        chance = expit(x @ weights + bias)[:, 0]
        return np.column_stack([1 - chance, chance])


def _loss(layers: _Layers, x: jax.Array, y: jax.Array, noise: jax.Array) -> jax.Array:
    """Cross-entropy of one batch, dropping each unit whose byte of `noise` (unit, row) is low."""
    cut = round(256 * _DROPOUT)
    units, used = x.T, 0
    for weights, bias in layers:
        kept = noise[used : used + len(units)] >= cut
        used += len(units)
        logits = weights.T @ jnp.where(kept, units / (1 - cut / 256), 0) + bias[:, None]
        units = jax.nn.relu(logits)
    return optax.sigmoid_binary_cross_entropy(logits[0], y).mean()


@jax.jit
def _step(
    layers: _Layers, state: optax.OptState, x: jax.Array, y: jax.Array, noise: jax.Array
) -> tuple[_Layers, optax.OptState]:
    updates, state = _OPTIMISER.update(jax.grad(_loss)(layers, x, y, noise), state)
    return optax.apply_updates(layers, updates), state
