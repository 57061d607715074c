import numpy as np
import pandas as pd
import pytest

from bayescrime.errors import DataWarning, InputError
from bayescrime.features import route_features
from bayescrime.features.routes import inverse_frequency, quietest_hours, split_routes, tf_idf

NAMES = {"person": "who", "time": "when", "category": "kind", "x": "lon", "y": "lat"}
MONDAY = pd.Timestamp("2024-01-01")


def hours(values):
    return pd.Series(MONDAY + pd.to_timedelta(values, "h"))


def test_the_papers_example():
    """Eight posts in a day, split three and five; the second route is home, food, bus, bus, office."""
    residence, professional, _, travel, food, nightlife = range(6)
    visits = pd.DataFrame({"person": 0, "time": hours([0, 1, 2, 9, 12, 15, 18, 21])})
    kinds = np.array([nightlife] * 3 + [residence, food, travel, travel, professional])
    _, stops = split_routes(visits, kinds, 10, MONDAY + pd.Timedelta(days=1))
    assert stops.sum(axis=1).tolist() == [3, 5]
    assert stops[1].tolist() == [1, 1, 0, 2, 1, 0, 0, 0, 0, 0]
    weights = np.array([1.84, 1.57, 9, 1.7, 1.64, 9, 9, 9, 9, 9])
    assert tf_idf(stops, weights)[1] == pytest.approx([1.84, 1.57, 0, 3.4, 1.64, 0, 0, 0, 0, 0])


def test_inverse_frequency():
    stops = np.array([[3, 1], [1, 0], [1, 0], [2, 0]])
    assert inverse_frequency(stops) == pytest.approx([0, np.log(4)])


def test_each_person_and_weekday_has_its_own_quietest_hour():
    week = np.arange(168)
    day_worker = week[(week % 24 != 4) | (week == 5 * 24 + 4)]
    day_worker, night_worker = day_worker[day_worker != 5 * 24 + 9], week[week % 24 != 13]
    person = np.repeat([0, 1], [len(day_worker), len(night_worker)])
    quiet = quietest_hours(person, hours(np.r_[day_worker, night_worker]), 2)
    assert quiet.tolist() == [[4, 4, 4, 4, 4, 9, 4], [13] * 7]


@pytest.fixture
def venues(at):
    return pd.DataFrame({**at([100, 1500, 2500]), "kind": ["Food", "Bar", "Park"]})


@pytest.fixture
def posts(at):
    """On one Monday three people eat, eat again and end at the bar; a fourth eats and ends in the park."""
    east = [100, 103, 1500] * 3 + [100, 2500]
    return pd.DataFrame({"who": [*"pppqqqrrrss"], "when": hours([9, 14, 20] * 3 + [9, 14]), **at(east)})


def test_routes_are_summed_where_and_when_they_end_a_week_later(posts, venues, areas):
    found = route_features(posts, venues, areas, by_slice=True, fewest_people=1, **NAMES)
    assert list(found) == ["route_bar", "route_food", "route_park", "route_stops"]
    assert found.index.tolist() == [
        (pd.Timestamp("2024-01-08 12:00"), "c"),
        (pd.Timestamp("2024-01-08 18:00"), "b"),
    ]
    np.testing.assert_allclose(found, [[0, 0, np.log(4), 2], [3 * np.log(4 / 3), 0, 0, 9]])
    wide = route_features(posts, venues, areas, reach=1100, **NAMES)
    assert wide["route_stops"].tolist() == pytest.approx([7 * 9, 7 * 11, 7 * 11])


def test_one_persons_route_does_not_leave_the_function(posts, venues, areas):
    with pytest.warns(DataWarning, match="1 of 2 sums"):
        found = route_features(posts, venues, areas, **NAMES)
    assert not found.loc["c"].any()
    assert found.loc["b", "route_stops"] > 0


def test_posts_far_from_a_venue_are_left_out(posts, venues, areas):
    with pytest.warns(DataWarning, match="3 over snap=2 m"):
        found = route_features(posts, venues, areas, snap=2, by_slice=True, fewest_people=1, **NAMES)
    assert found["route_stops"].tolist() == [2, 6]
    with pytest.raises(InputError, match="dates only"):
        route_features(posts.assign(when=MONDAY), venues, areas, **NAMES)


def test_later_posts_change_no_earlier_route(venues, areas, at):
    rng = np.random.default_rng(0)
    posts = pd.DataFrame(
        {
            "who": rng.integers(9, size=900),
            "when": hours(rng.uniform(0, 672, 900)),
            **at(rng.choice([100, 1500, 2500], 900)),
        }
    )
    options = {"by_slice": True, "fewest_people": 1, **NAMES}

    def early(known, **more):
        return route_features(known, venues, areas, **options, **more).loc[:"2024-01-19"]

    past = posts[posts["when"] < "2024-01-15"]
    pd.testing.assert_frame_equal(early(posts, learn_until="2024-01-15"), early(past, learn_until="2024-01-15"))
    assert not early(posts).equals(early(past))
