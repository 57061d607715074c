from functools import partial

import geopandas as gpd
import numpy as np
import openpyxl
import pandas as pd
import pytest

from bayescrime.errors import InputError
from bayescrime.prediction import Prediction

READERS = {
    "gpkg": gpd.read_file,
    "geojson": gpd.read_file,
    "csv": pd.read_csv,
    "xlsx": partial(pd.read_excel, engine="openpyxl"),
}


@pytest.mark.parametrize("suffix", READERS)
def test_files_hold_the_intervals_the_measure_and_the_caveats(grid_forecast, tmp_path, suffix):
    hotspots = grid_forecast.hotspots(top=5)
    for source, columns in ((grid_forecast, ["count_upper"]), (hotspots, ["probability", "selected"])):
        written = READERS[suffix](source.to_file(tmp_path / f"out.{suffix}")).set_index("cell")
        for column in ["mean", "lower", "upper", *columns]:
            np.testing.assert_allclose(written[column], source.table()[column])
        assert set(written["by"]) == {"density"}
        assert written["notes"].str.contains("cannot be corrected").all()
    if suffix == "geojson":
        assert written.crs.to_epsg() == 4326


def test_names_are_never_formulas(area_rates, tmp_path):
    names = ["=1+1", "{=1+1}", "@SUM(A1)", " -2+3", "-7", "Usaquén"]
    places = area_rates.places.set_axis(pd.Index(names, name="=A1"))
    prediction = Prediction(places, area_rates.expected, sample_counts=None, of="true")
    cells = openpyxl.load_workbook(prediction.to_file(tmp_path / "out.xlsx")).active["A"]
    assert [(cell.value, cell.data_type) for cell in cells] == [(name, "s") for name in ["=A1", *names]]
    column = pd.read_csv(prediction.to_file(tmp_path / "out.csv"))["'=A1"]
    assert list(column) == ["'=1+1", "{=1+1}", "'@SUM(A1)", "' -2+3", "-7", "Usaquén"]


def test_an_id_may_share_its_name_with_a_column(grid_forecast, tmp_path):
    totals = grid_forecast.aggregate(grid_forecast.districts.rename_axis("Mean"))
    assert list(gpd.read_file(totals.to_file(tmp_path / "out.gpkg"))["Mean_id"]) == ["West", "East"]


def test_an_unknown_format_is_refused(area_rates, tmp_path):
    with pytest.raises(InputError, match=r"\.gpkg"):
        area_rates.to_file(tmp_path / "out.doc")
    assert not list(tmp_path.iterdir())
