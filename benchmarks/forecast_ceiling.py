"""How many of the simulated Bogotá's true hotspots can be found from its reports?

    python benchmarks/forecast_ceiling.py --data DIR

Two predictors cheat: they are trained on the true intensity, in the other half of the study's runs. One is
linear in smoothed past reports, with weights that vary with the district's reporting rate and level of crime.
The other adds boosted trees to it.
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression

import bayescrime as bc
from bayescrime.baselines.kernels import spread
from bayescrime.evaluation.equity import highest
from bayescrime.studies.bogota_city import TEST_DAYS, SimulatedCity, bogota_grid

RUNS, DAYS = 20, np.arange(0, TEST_DAYS, 9)


def features(city):
    """Shape (day, cell, feature)."""
    reports, grid = city.reports, city.reports.grid
    home = grid.districts.index.get_indexer(grid.cells["district"])
    rate = grid.districts["reporting_rate"].to_numpy()[home, None]
    own = reports.counts(0, city.training_days) / city.training_days
    level = (np.bincount(home, own) / np.bincount(home))[home]
    days = []
    for today in city.training_days + DAYS:
        columns = [level, own]
        for memory in (8, 25, 80):
            past = reports.span(today - 8 * memory, today)
            weight = np.exp((reports.day[past] - today) / memory) / memory
            columns += [spread(grid, reports.x[past], reports.y[past], weight, sd, sd) for sd in (130.0, 300.0)]
        rescaled = np.column_stack(columns) / rate
        days.append(np.hstack([rescaled, rescaled * rate, rescaled * np.log(rescaled[:, :1])]))
    return np.array(days, np.float32)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    grid = bogota_grid(bc.read_areas(parser.parse_args().data / "bogota/localidades.geojson", id="LocNombre"))
    cities = (SimulatedCity.draw(grid, np.random.default_rng([0, run])) for run in range(RUNS))
    x, y = map(np.array, zip(*((features(city), city.truth[DAYS]) for city in cities), strict=True))
    x, y = x.reshape(2, -1, x.shape[-1]).astype(float), y.reshape(2, -1)
    linear, boosted = np.empty_like(y), np.empty_like(y)
    for train, test in [(0, 1), (1, 0)]:
        line = LinearRegression().fit(x[train], y[train]).predict
        trees = HistGradientBoostingRegressor(learning_rate=0.05, max_leaf_nodes=8, random_state=0)
        trees.fit(np.c_[x[train], line(x[train])], y[train] - line(x[train]))
        linear[test] = line(x[test])
        boosted[test] = linear[test] + trees.predict(np.c_[x[test], linear[test]])
    true, *chosen = (highest(values.reshape(-1, len(grid.cells)), 50) for values in (y, linear, boosted))
    for name, selected in zip(["Linear", "Boosted"], chosen, strict=True):
        print(f"{name}: {(selected & true).sum() / true.sum():.1%} of the true top 50")


if __name__ == "__main__":
    main()
