import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayescrime as bc
from bayescrime.datasets import schematic_bogota

NAMES = pd.Index(["Usaquén", "Bosa", "07"])
COUNTS = pd.DataFrame({"told": [10, 40, 1], "victims": [80, 100, 5]}, NAMES)


def rates(reporting, districts=NAMES, **options):
    draws = reporting.posterior(districts, seed=1, **options).posterior["reporting_rate"]
    return draws.stack(sample=("chain", "draw")).T.to_pandas()


def survey(table, **options):
    return bc.Reporting.from_survey(table, reported="told", victims="victims", **options)


def test_pooled_rates_match_importance_sampling_from_the_prior():
    rng, n = np.random.default_rng(0), 1_500_000
    prior = special.expit(
        rng.normal(special.logit(0.35), 1.5, (n, 1)) + rng.gamma(2, 0.25, (n, 1)) * rng.normal(size=(n, 4))
    )
    weight = stats.binom.pmf(COUNTS["told"], COUNTS["victims"], prior[:, :3]).prod(axis=1)
    mean = np.average(prior, axis=0, weights=weight)
    draws = rates(survey(COUNTS), NAMES.append(pd.Index(["missed"])))
    assert draws.mean().to_numpy() == pytest.approx(mean, abs=0.015)
    assert draws.std().to_numpy() == pytest.approx(
        np.average((prior - mean) ** 2, axis=0, weights=weight) ** 0.5, rel=0.12
    )
    assert draws["missed"].std() > 2 * draws["Bosa"].std()


def test_published_rates_equal_the_counts_behind_them_however_they_are_written():
    rate = COUNTS["told"] / COUNTS["victims"]
    table = pd.DataFrame({"p": rate, "se": np.sqrt(rate * (1 - rate) / COUNTS["victims"])})
    typed = (100 * table).set_axis(["USAQUEN", "bosa", 7.0]).iloc[::-1]
    for reporting in [
        bc.Reporting.from_estimates(table, rate="p", se="se"),
        bc.Reporting.from_estimates(typed, rate="P", se="se", percent=True),
        bc.Reporting.from_estimates(typed.map("{} %".format), rate="p", se="se"),
    ]:
        assert np.allclose(reporting.by_district(NAMES), COUNTS)
    with pytest.raises(bc.InputError, match="percent="):
        bc.Reporting.from_estimates(typed, rate="p", se="se")


def test_the_victimisation_rate_sharpens_the_rates_and_police_totals_need_no_scale():
    city, errors = schematic_bogota(), []
    reports = city["population"] * city["victimisation_rate"] * city["reporting_rate"] / 5
    for rng in map(np.random.default_rng, range(3)):
        table = pd.DataFrame(
            {"asked": rng.multinomial(10_000, city["population"] / city["population"].sum())}, city.index
        )
        table["victims"] = rng.binomial(table["asked"], city["victimisation_rate"])
        table = table.assign(told=rng.binomial(table["victims"], city["reporting_rate"]), people=city["population"])
        both = survey(table, respondents="asked", population="people", recall="182D")
        draws = [rates(r, city.index, reports=reports, draws=200) for r in (survey(table), both)]
        errors.append([np.log(d.mean() / city["reporting_rate"]).pow(2).mean() for d in draws])
    alone, linked = np.mean(errors, axis=0)
    assert linked < alone
    assert rates(both, city.index, reports=reports, years=9, draws=200).equals(draws[1])


def test_one_citywide_rate_keeps_its_error_however_many_districts_there_are():
    districts, reports = pd.RangeIndex(23), np.arange(1, 24) * 100
    draws = rates(bc.Reporting.overall(0.45, 0.066), districts, reports=reports)
    citywide = reports.sum() / (reports / draws).sum(axis=1)
    assert (citywide.mean(), citywide.std()) == pytest.approx((0.45, 0.066), abs=0.005)
    narrow = rates(bc.Reporting.overall(0.45, 0.066, district_sd=0.02), districts, reports=reports)
    assert narrow.std(axis=1).mean() == pytest.approx(0.02, rel=0.1)

    copied = pd.DataFrame({"p": 0.45, "se": 0.066}, districts)
    with pytest.warns(bc.DataWarning, match="one estimate"):
        assert rates(bc.Reporting.from_estimates(copied, rate="p", se="se"), districts, reports=reports).equals(draws)


def test_known_rates_are_exact_and_a_district_without_one_is_uncertain():
    draws = rates(bc.Reporting.known({"usaquen": 0.13, "Bosa": "26 %"}))
    assert np.allclose(draws[["Usaquén", "Bosa"]], [0.13, 0.26])
    assert draws["07"].quantile(0.025) < 0.13 < 0.26 < draws["07"].quantile(0.975)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: survey(COUNTS.rename({"Bosa": "Total"})).by_district(NAMES), "match no district: 'Total'"),
        (lambda: survey(COUNTS.rename({"Bosa": "07"})).by_district(NAMES), "several rows"),
        (lambda: survey(COUNTS.assign(told=90)), "more than 'victims' for 2 districts"),
        (lambda: survey(COUNTS.assign(told=0.3)), "from_estimates"),
        (lambda: survey(COUNTS, respondents="victims"), "population and recall"),
        (lambda: bc.Reporting.known({"Bosa": 0}), "rate of 0"),
        (lambda: bc.Reporting.overall(45, 6), "percent="),
        (lambda: bc.Reporting.overall(0.45, 0.6), "se well below"),
    ],
)
def test_bad_evidence_is_named(make, message):
    with pytest.raises(bc.InputError, match=message):
        make()
