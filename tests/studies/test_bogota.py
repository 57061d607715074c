import numpy as np
import pytest

from bayescrime.datasets import schematic_bogota
from bayescrime.errors import InputError
from bayescrime.studies import bogota_study
from bayescrime.studies.bogota_city import SimulatedCity, bogota_grid, simulate_survey

SHORT = {"training_days": 300, "progress": False}


@pytest.fixture(scope="module")
def city():
    return SimulatedCity.draw(bogota_grid(), np.random.default_rng(0))


def test_the_city_follows_the_survey(city):
    districts = city.crimes.grid.districts
    crimes, reports = np.bincount(city.crimes.district), np.bincount(city.reports.district)
    wanted = districts["population"] / 40 * districts["victimisation_rate"] * city.crimes.days / 182.5
    assert crimes == pytest.approx(wanted.to_numpy(), rel=0.2)
    assert crimes.sum() == pytest.approx(wanted.sum(), rel=0.05)
    rate = districts["reporting_rate"].to_numpy()
    assert (np.abs(reports - rate * crimes) < 4 * np.sqrt(rate * (1 - rate) * crimes)).all()
    assert np.isin(city.reports.x, city.crimes.x).all()


def test_the_truth_is_what_each_day_can_expect(city):
    """Counts match it at every level, and a truth that is a week stale does not."""
    counts = np.array([city.crimes.counts(1500 + day, 1501 + day) for day in range(189)])

    def worst_error(truth):
        level = np.digitize(truth, [0.05, 0.1, 0.2, 0.4, 0.8, 1.6]).ravel()
        expected = np.bincount(level, truth.ravel())
        return np.abs((np.bincount(level, counts.ravel()) - expected) / np.sqrt(expected)).max()

    assert worst_error(city.truth) < 3.5 < worst_error(np.roll(city.truth, 7, axis=0))


def test_the_survey_has_about_sixty_victims_a_district():
    survey = simulate_survey(schematic_bogota(), np.random.default_rng(0))
    assert survey["respondents"].sum() == 10_000
    assert survey["victims"].mean() == pytest.approx(58, abs=6)


def test_the_study_finds_the_papers_bias_and_resumes(tmp_path):
    first = bogota_study(tmp_path, runs=1, models=["S2"], **SHORT)
    kept = {path: path.stat().st_mtime_ns for path in tmp_path.glob("runs/*/*-S?.nc")}
    study = bogota_study(tmp_path, runs=2, models=["S2", "S3", "M1"], **SHORT)
    assert len(kept) == 2
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    assert study.results["S2"][0].identical(first.results["S2"][0])
    assert not study.results["S2"][1].equals(first.results["S2"][0])

    relative, summary = study.audit().table()["relative"], study.summary()
    assert relative["S2", "Usaquén"] < 0.5 < 0.75 < relative["S3", "Usaquén"]
    assert relative["S2", "Kennedy"] > 1.1
    assert summary.loc["M1", "found"] > summary.loc["S3", "found"] + 0.05
    assert "schematic" in repr(study)
    assert len(list(tmp_path.glob("*.png"))) == 7
    assert {path.stem for path in tmp_path.glob("*.csv")} == {"summary", "districts", "fitted", "paper"}


def test_boundaries_are_matched_by_name():
    shouting = schematic_bogota()[["geometry"]].rename(index=str.upper).to_crs(4326)[::-1]
    assert bogota_grid(shouting).cells["district"].equals(bogota_grid().cells["district"])
    with pytest.raises(InputError, match="lack 1 of the 19 districts: 'Usme'"):
        bogota_grid(shouting.drop("USME"))


def test_unknown_models_are_refused(tmp_path):
    with pytest.raises(InputError, match="S4"):
        bogota_study(tmp_path, models=["S4"])


def test_the_survey_gives_a_low_reporting_district_its_hotspots_back(tmp_path):
    models = ["M2", "L-survey-balanced"]
    study = bogota_study(tmp_path, runs=1, models=models, draws=50, every=32, **SHORT)
    summary, selected = study.summary(), study.audit().table()["selected"]
    assert study.audit().data.sizes["case"] == 6
    assert selected["L-survey-balanced", "Usaquén"] > selected["M2", "Usaquén"]
    assert summary.loc["L-survey-balanced", "misplaced"] < summary.loc["M2", "misplaced"]
    assert study.fitted().loc["L-survey-balanced", "passed_checks"] == 0
