"""Simulated fits for the documents, and a browser with no network to open them in."""

import io
import shutil
import warnings

import geopandas as gpd
import numpy as np
import pandas as pd
import pypdf
import pytest
import shapely
from playwright.sync_api import sync_playwright

import bayescrime as bc
from bayescrime.sepp import simulate

HOSTILE = "<img src=x onerror=f()> {{6*7}} $x^$ =1+1"


class Document:
    """A file open in Chromium, with what went wrong on loading it and what it tried to fetch."""

    def __init__(self, browser, path):
        self.page, self.errors, self.fetched = browser.new_page(offline=True), [], []
        self.page.on("console", lambda message: self.errors.append(message.text))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("request", lambda request: self.fetched.append(request.url))
        self.page.goto(path.as_uri())
        self.fetched.remove(path.as_uri())

    def assert_whole(self):
        assert self.errors == []
        assert [url for url in self.fetched if not url.startswith("data:")] == []
        assert self.page.evaluate("document.images.length && [...document.images].every(i => i.naturalWidth)")
        assert not {"nan", "inf", "None"} & set(self.text("body").split())

    def text(self, selector):
        return " ".join(self.page.inner_text(selector).split())

    def rows(self, selector):
        """The cells of each row under the selector that is not a heading."""
        return [row.locator("td").all_inner_texts() for row in self.page.locator(f"{selector} tr:has(td)").all()]

    def printed(self, paper):
        """The text of each printed page."""
        return [page.extract_text() for page in pypdf.PdfReader(io.BytesIO(self.page.pdf(format=paper))).pages]


@pytest.fixture(scope="module")
def opened():
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        assert chromium, "These tests need Chromium on PATH."
        browser = playwright.chromium.launch(executable_path=chromium)
        yield lambda path: Document(browser, path)
        browser.close()


@pytest.fixture(scope="session")
def town():
    """196 areas in 28 districts, whose log rates are a covariate plus a smooth field plus noise."""
    rng = np.random.default_rng(1)
    x, y = 1000.0 * np.mgrid[:14, :14].reshape(2, -1)
    distance = np.hypot(x - x[:, None], y - y[:, None])
    field = 0.6 * np.linalg.cholesky(np.exp(-distance / 5000)) @ rng.normal(size=196)
    columns = {"residents": rng.integers(2000, 9000, 196), "poverty": rng.normal(20, 5, 196)}
    columns["ward"] = [f"Ward {i // 7} of the long-named northern borough of the town" for i in range(196)]
    log_rate = np.log(0.02) + 0.05 * (columns["poverty"] - 20) + field + rng.normal(0, 0.2, 196)
    columns["thefts"] = rng.poisson(columns["residents"] * np.exp(log_rate))
    names = [f"Area {i}" for i in range(196)]
    names[log_rate.argmax()] = HOSTILE
    return gpd.GeoDataFrame(columns, names, geometry=shapely.box(x + 5e5, y + 45e5, x + 501e3, y + 4501e3), crs=32618)


@pytest.fixture(scope="session")
def fit_town(town):
    def fit(formula="thefts ~ poverty", *, settings=None, areas=town, **options):
        with warnings.catch_warnings(action="ignore", category=bc.FitWarning):
            model = bc.RateRegression(formula, population="residents", **options)
            return model.fit(areas, seed=1, progress=False, **settings or {})

    return fit


@pytest.fixture(scope="session")
def regression(fit_town):
    return fit_town()


@pytest.fixture(scope="session")
def crowded_regression(fit_town, town):
    """As much as a briefing can have to hold: many terms, many districts, long names and a failed fit."""
    rng = np.random.default_rng(2)
    extra = {f"share_of_households_with_a_very_long_description_{i}": rng.normal(size=196) for i in range(7)}
    rates = pd.Series(rng.uniform(0.15, 0.6, 28), town["ward"].unique())
    return fit_town(
        " + ".join(["thefts ~ poverty", *extra]),
        areas=town.assign(**extra),
        settings={"draws": 20},
        reporting=bc.Reporting.known(rates),
        district="ward",
    )


@pytest.fixture(scope="session")
def city():
    """A year of crime in four districts, which differ in their levels and in how much they report."""
    x, y = 2000.0 * np.mgrid[:2, :2].reshape(2, -1)
    shapes = shapely.box(x + 5e5, y + 45e5, x + 502e3, y + 4502e3)
    districts = gpd.GeoDataFrame(index=["Usaquén", "Kennedy", HOSTILE, "07"], geometry=shapes, crs=32618)
    daily, rates = (pd.Series(values, districts.index) for values in ([9, 4, 7, 3], [0.2, 0.5, 0.35, 0.4]))
    return simulate(districts, days=365, crimes_per_day=daily, reporting_rate=rates, unevenness=0.5, seed=1)


@pytest.fixture(scope="session")
def process(city):
    reporting = bc.Reporting.from_survey(city.survey(seed=1), reported="reported", victims="victims")
    model = bc.LatentSEPP(cell_size=400, reporting=reporting)
    return model.fit(city.reported, city.districts, seed=1, progress=False)
