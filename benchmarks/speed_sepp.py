"""The point process's rows of the speed table: beside bstpp, beside a sum over pairs, and at a million reports."""

import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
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


def fit_row(incidents, districts, **settings):
    fit, seconds = timed(bc.LatentSEPP(**settings).fit, incidents, districts, seed=1, progress=False)
    return of_fit(fit, seconds) | {"reports": len(fit.incidents), "cells": len(fit.grid.cells)}


def our_shootings(options, year=2022, **settings):
    incidents = bc.read_incidents(shootings(options, year), time="time", x="X", y="Y")
    return fit_row(incidents, chicago(options), cell_size=500, **settings)


def our_shootings_later(options):
    """A new process, on a machine that has fitted the next year's shootings and so holds the compiled code."""
    with ProcessPoolExecutor(1, get_context("spawn")) as elsewhere:
        elsewhere.submit(our_shootings, options, 2023).result()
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
    "shootings.ours-later": our_shootings_later,
    "shootings.ours-plain": partial(our_shootings, background="districts"),
    "shootings.bstpp": bstpp,
    "assaults.ours": lambda options: fit_row(assaults(options), chicago(options)),
    "simulated.100k": partial(simulated, 100_000),
    "simulated.1m": partial(simulated, 1_000_000),
}
