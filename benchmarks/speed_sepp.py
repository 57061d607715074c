"""The point process's rows of the speed table: beside bstpp, beside a sum over pairs, and at a million reports."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from forecast_cities import CITIES
from speed_measures import of_draws, of_fit, timed

import bayescrime as bc


def chicago(options):
    return bc.read_areas(options.data / CITIES["chicago"].districts, id=CITIES["chicago"].id)


def shootings(options, year=2022):
    table = pd.read_csv(options.data / "chicago/shootings_2022_2023.csv.gz").query("year == @year").sort_values("T")
    return table.assign(time=pd.Timestamp(year, 1, 1) + pd.to_timedelta(table["T"], "D").dt.round("min"))


def fit_row(incidents, districts, cell_size=250, **options):
    model = bc.LatentSEPP(cell_size=cell_size)
    fit, seconds = timed(model.fit, incidents, districts, seed=1, progress=False, **options)
    return of_fit(fit, seconds) | {"reports": len(fit.incidents), "cells": len(fit.grid.cells)}


def our_shootings(options, year=2022):
    return fit_row(bc.read_incidents(shootings(options, year), time="time", x="X", y="Y"), chicago(options), 500)


def our_shootings_again(options):
    """After a fit to the next year's, so that nothing is left to compile."""
    our_shootings(options, 2023)
    return our_shootings(options)


def bstpp(options):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shootings(options)[["X", "Y", "T"]].to_csv(folder / "events.csv", index=False)
        chicago(options).dissolve()[["geometry"]].to_crs(4326).to_file(folder / "city.geojson")
        subprocess.run([options.bstpp, Path(__file__).with_name("speed_bstpp.py"), folder], check=True)
        return of_draws(**np.load(folder / "draws.npz"))


def assaults(options):
    return bc.read_incidents(options.data / CITIES["chicago"].incidents, **CITIES["chicago"].columns)


def simulated(reports, options):
    """Five years in Chicago's districts. The smaller city has a tenth of the crime in every cell."""
    city = bc.simulate(chicago(options), days=1826, crimes_per_day=reports / 1826 * 1.03, reporting_rate=1.0, seed=1)
    return fit_row(city.reported, city.districts)


ROWS = {
    "shootings.ours": our_shootings,
    "shootings.ours-again": our_shootings_again,
    "shootings.bstpp": bstpp,
    "assaults.ours": lambda options: fit_row(assaults(options), chicago(options)),
    "simulated.100k": partial(simulated, 100_000),
    "simulated.1m": partial(simulated, 1_000_000),
}
