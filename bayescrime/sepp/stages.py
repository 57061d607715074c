"""The inference, cut into stages so that the events cannot overrule the survey.

1. The survey is sampled. It sees each district's total of reports, never their places or times.
2. The process is sampled with the reporting rates at their posterior centre.
3. Each draw is paired with a draw of the rates, and moved to the true process that gives the same reports.
"""

from typing import Any

import numpy as np
import xarray as xr

from bayescrime import inference
from bayescrime.sepp.approximation import measure_errors
from bayescrime.sepp.draws import PREDICTIVE_DRAWS, Draws
from bayescrime.sepp.kernel import at_other_rate
from bayescrime.sepp.pilot import Pilot
from bayescrime.sepp.priors import KERNEL
from bayescrime.sepp.problem import Problem

# These are kept only for the draws that predictions use.
_BULKY = ["level", "wander", "city_wander", "rhythm_contrast"]


def central_rates(survey: xr.DataTree) -> np.ndarray:
    return np.median(survey["posterior"]["reporting_rate"].values, axis=(0, 1))


def sample_process(
    problem: Problem, pilot: Pilot, survey: xr.DataTree | None, **settings: Any
) -> xr.DataTree:
    """Stages 2 and 3.

    Beside the usual groups, `central` has the kernel as stage 2 drew it, `predictive` the draws that predictions
    use, and `survey` stage 1.
    """
    keep = [name for name in pilot.density.names[:-2] if not name.endswith("_raw")]
    tree = inference.sample(
        pilot.density,
        whitening=pilot.whitening,
        keep=keep,
        watch=KERNEL,
        tune=120,
        target_accept=0.8,
        **settings,
    )
    posterior = tree["posterior"].to_dataset()
    if survey is not None:
        posterior["reporting_rate"] = survey["posterior"]["reporting_rate"]
        tree["survey"] = survey
    total = posterior.sizes["chain"] * posterior.sizes["draw"]
    chain, draw = np.divmod(np.arange(0, total, max(total // PREDICTIVE_DRAWS, 1)), posterior.sizes["draw"])
    chosen = {"chain": xr.DataArray(chain, dims="sample"), "draw": xr.DataArray(draw, dims="sample")}
    tree["predictive"] = posterior.isel(chosen).drop_vars(["chain", "draw", "part"], errors="ignore")
    tree["central"] = posterior[KERNEL]
    if problem.full:
        busiest = np.argsort(posterior["level"].values[0, 0] * problem.city.share)[-40:]
        tree["central"]["busiest_levels"] = posterior["level"].isel(part=busiest)

    posterior = posterior.drop_vars([*_BULKY, "part", "period", "contrast"], errors="ignore")
    if survey is not None:
        ratio = posterior["reporting_rate"].values @ problem.reports / (problem.rates @ problem.reports)
        moved = at_other_rate(*(posterior[name].values for name in KERNEL), ratio)
        posterior = posterior.assign(
            {name: (("chain", "draw"), v) for name, v in zip(KERNEL, moved, strict=True)}
        )
    tree["posterior"] = posterior
    tree["central"].attrs |= measure_errors(Draws.from_tree(problem, tree), pilot.compressed)
    return tree
