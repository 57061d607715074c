"""Saved fits: those of every released format still open, and damage is named."""

from pathlib import Path

import h5py
import pytest
import xarray as xr

import bayescrime as bc

SAVED = Path(__file__).parent / "saved"


@pytest.mark.parametrize(("name", "total"), [("sepp-1", 696.2), ("regression-1", 712.6)])
def test_a_fit_saved_in_a_released_format_opens_whole(name, total, tmp_path):
    """These files must never be made again. `total` is what each predicted when it was saved."""
    fit = bc.load(SAVED / f"{name}.nc")
    assert fit.predict().expected.sum("place").mean() == pytest.approx(total, rel=0.02)
    assert fit.spec.reporting.source == "estimates"
    assert "shops" in " ".join(fit.effects().index)
    assert bc.load(fit.save(tmp_path / "again.nc")).summary().equals(fit.summary())


def test_an_interrupted_save_leaves_the_earlier_file(tmp_path, monkeypatch):
    fit = bc.load(SAVED / "sepp-1.nc")
    earlier = fit.save(tmp_path / "fit.nc").read_bytes()

    def interrupted(tree, path, **options):
        Path(path).write_bytes(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr(xr.DataTree, "to_netcdf", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fit.save(tmp_path / "fit.nc")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [earlier]


def test_truncated_newer_and_foreign_files_are_named(tmp_path):
    whole, path = (SAVED / "sepp-1.nc").read_bytes(), tmp_path / "fit.nc"
    for length in (0, 100, len(whole) // 2, len(whole) - 10):
        path.write_bytes(whole[:length])
        with pytest.raises(bc.InputError, match="truncated"):
            bc.load(path)
    path.write_bytes(whole)
    with h5py.File(path, "r+") as file:
        file.attrs["bayescrime_format"] = 99
    with pytest.raises(bc.InputError, match="newer bayescrime"):
        bc.load(path)
    xr.Dataset({"x": 1}).to_netcdf(path, engine="h5netcdf")
    with pytest.raises(bc.InputError, match="not a fit"):
        bc.load(path)
