import pandas as pd
import pytest

from bayescrime.errors import InputError
from bayescrime.features import checkin_features, logs, venue_features

XY = {"x": "lon", "y": "lat"}


@pytest.fixture
def checkins(at):
    """A café busy on Monday morning, with one Saturday visit; a bar; and a shop in the next area."""
    times = ["2024-01-01 08:00"] * 4 + ["2024-01-06 13:00"] + ["2024-01-06 22:00"] * 3 + ["2024-01-02 08:00"]
    venue = pd.Series([1] * 5 + [2] * 3 + [3])
    kind = venue.map({1: "Food", 2: "Nightlife", 3: "Shop"})
    return pd.DataFrame({"when": pd.to_datetime(times), "venue": venue, "kind": kind, **at(venue * 400)})


def test_popular_hours(checkins, areas):
    popular = checkin_features(checkins, areas, time="when", venue="venue", **XY).filter(like="popular").stack()
    assert popular[popular > 0].to_dict() == {
        ("a", "popular_weekday_morning"): 1,
        ("a", "popular_weekend_evening"): 1,
    }
    with pytest.raises(InputError, match="clock times"):
        checkin_features(checkins.assign(when=checkins["when"].dt.date), areas, time="when", venue="venue", **XY)


def test_a_venue_that_is_evenly_busy_has_no_popular_hours(areas, at):
    hourly = pd.DataFrame({"when": pd.date_range("2024-01-01", periods=168, freq="h"), **at([5] * 168), "id": 1})
    assert not checkin_features(hourly, areas, time="when", venue="id", **XY).filter(like="popular").any(axis=None)


def test_a_streamed_log_in_utc_agrees_with_totals_by_venue(checkins, areas, tmp_path, monkeypatch):
    options = {"category": "kind", "population": "residents", **XY}
    whole = checkin_features(checkins, areas, time="when", venue="venue", **options)
    totals = checkins.groupby(["kind", "lon", "lat"]).size().reset_index(name="n")
    expected = venue_features(totals, areas, checkins="n", **options).filter(regex="^checkin")
    pd.testing.assert_frame_equal(whole[list(expected)], expected)

    utc = checkins.assign(when=checkins["when"].dt.tz_localize("America/New_York").dt.tz_convert("UTC"))
    utc.to_csv(tmp_path / "log.csv.gz", index=False)
    utc.to_parquet(tmp_path / "log.parquet")
    monkeypatch.setattr(logs, "BATCH_ROWS", 2)
    for source in (utc, tmp_path / "log.csv.gz", tmp_path / "log.parquet"):
        pd.testing.assert_frame_equal(checkin_features(source, areas, time="when", venue="venue", **options), whole)
