"""The survey model: district rates pooled on the logit scale.

    logit ρ_d ~ Normal(city, between)            reported_d ~ Binomial(victims_d, ρ_d)
    logit v_d ~ Normal(city, between)            victims_d  ~ Binomial(respondents_d, v_d)
    log reports_d ~ Student₄(log(population_d v_d ρ_d) + factor, discrepancy)

The last two lines are optional. Police and surveys count different things, so the citywide factor is free:
police totals inform only how districts differ, and the length of their period does not matter.
"""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from scipy.special import logit

from bayescrime.inference import pooled


def survey_model(table: pd.DataFrame) -> pm.Model:
    """`table` has a row for every district, with missing values where the survey has none."""
    with pm.Model(coords={"district": table.index}) as model:
        log_rate = _pooled_rate("reporting", table["reported"], table["victims"], usual=0.35)
        if "reports" in table:
            victims = table["victims"].where(table["respondents"].notna())
            log_risk = _pooled_rate("victimisation", victims, table["respondents"], usual=0.1)
            _link_police_totals(table, log_rate + log_risk)
    return model


def _pooled_rate(name: str, yes: pd.Series, asked: pd.Series, usual: float) -> TensorVariable:
    """The log of each district's rate. Counts may be fractional, as effective sample sizes are."""
    asked = asked.where(yes.notna()).fillna(0)
    yes = yes.fillna(0).to_numpy(float)
    share = ((yes + 0.5) / (asked + 1)).to_numpy(float)
    city = pm.Normal(f"{name}_city", logit(usual), 1.5)
    between = pm.Gamma(f"{name}_between_sd", 2, 4)
    precision = pm.Data(f"{name}_precision", asked.to_numpy(float) * share * (1 - share))
    odds = pooled(name, city, between, precision, pm.Data(f"{name}_estimate", logit(share)), dims="district")
    pm.Deterministic(f"{name}_rate", pt.sigmoid(odds), dims="district")
    log_rate = -pt.softplus(-odds)
    no = pm.Data(f"{name}_no", asked.to_numpy(float) - yes)
    pm.Potential(f"{name}_answers", pt.sum((pm.Data(f"{name}_yes", yes) + no) * log_rate - no * odds))
    return log_rate


def _link_police_totals(table: pd.DataFrame, log_reported_risk: TensorVariable) -> None:
    # A district without a single report is more likely missing from the file than free of crime.
    linked = np.flatnonzero((table["reports"] > 0) & table["population"].notna())
    rows = table.iloc[linked]
    observed = np.log(rows["reports"] / rows["population"]).to_numpy(float)
    centre = np.log((table["reported"].sum() + 0.5) / table["respondents"].sum()) - observed.mean()
    factor = pm.Normal("police_factor", 0, 2)
    discrepancy = pm.LogNormal("police_discrepancy_sd", np.log(0.15), 0.6)
    scale = pt.sqrt(discrepancy**2 + pm.Data("counting_variance", 1 / rows["reports"].to_numpy(float)))
    gap = pm.Data("log_police_rate", observed + centre) - log_reported_risk[pm.Data("linked", linked)] - factor
    pm.Potential("police_totals", pt.sum(-2.5 * pt.log1p((gap / scale) ** 2 / 4) - pt.log(scale)))
