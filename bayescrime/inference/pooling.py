"""Group effects that NUTS samples well whether a group has much data or none."""

import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable


def pooled(
    name: str,
    mean: TensorVariable,
    sd: TensorVariable,
    precision: TensorVariable,
    estimate: TensorVariable,
    *,
    dims: str | tuple[str, ...],
    heavy_tails: bool = False,
) -> TensorVariable:
    """Effects with prior Normal(`mean`, `sd`), or with exponential tails at that scale.

    The free variable, `<name>_raw`, is the effect standardised by the posterior that it would have if the data
    said `estimate` with this `precision`. That is non-centred without data and centred with plenty, at every
    `sd`, so there is no funnel. Poor guesses slow the chains and leave the posterior as it is.
    """
    raw = pm.Normal(f"{name}_raw", dims=dims)
    shrink = 1 / (1 + precision * sd**2)
    standard = shrink * precision * sd * (estimate - mean) + pt.sqrt(shrink) * raw
    # The hyperbolic density is log-concave, and has the normal's curvature on average.
    log_prior = -2 * pt.sqrt(1 + 0.85 * standard**2) if heavy_tails else -(standard**2) / 2
    pm.Potential(f"{name}_prior", pt.sum(log_prior + pt.log(shrink) / 2 + raw**2 / 2))
    return mean + sd * standard
