"""One netCDF file for a fit: its DataTree, and the tables and settings that it predicts from. No pickle."""

import io
import json
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import xarray as xr

from bayescrime.errors import InputError
from bayescrime.io import whole_file

FORMAT = 1


def write_fit(path: str | Path, kind: str, idata: xr.DataTree, contents: Mapping[str, Any]) -> None:
    """Write `idata` at the root and `contents` under `inputs`.

    Each of `contents` is an array, a frame (stored as Parquet bytes), a DataTree or something JSON can hold.
    """
    tree, inputs, plain = idata.copy(), xr.Dataset(), {}
    subtrees = {}
    for name, value in contents.items():
        if isinstance(value, xr.DataTree):
            subtrees[name] = value.copy()
        elif isinstance(value, pd.DataFrame):
            buffer = io.BytesIO()
            frame = value.copy(deep=False)
            frame.attrs = {}
            if frame.index.inferred_type.startswith("mixed") and frame.index.nlevels == 1:
                # Parquet needs one type. Ids such as 7 and "7a" match other tables as well when they are text.
                frame.index = frame.index.astype(str)
            frame.to_parquet(buffer)
            form = "geoparquet" if isinstance(value, gpd.GeoDataFrame) else "parquet"
            inputs[name] = f"{name}_byte", np.frombuffer(buffer.getvalue(), np.uint8), {"form": form}
        elif isinstance(value, np.ndarray):
            inputs[name] = [f"{name}_{axis}" for axis in range(value.ndim)], value, {"form": "array"}
        else:
            plain[name] = value
    inputs.attrs["json"] = json.dumps(plain, default=lambda number: number.item())
    tree["inputs"] = xr.DataTree(inputs, children=subtrees)
    tree.attrs |= {"bayescrime_format": FORMAT, "bayescrime_version": version("bayescrime"), "kind": kind}
    with whole_file(path) as temporary:
        tree.to_netcdf(temporary, engine="h5netcdf")


def read_fit(path: str | Path) -> tuple[str, xr.DataTree, dict[str, Any]]:
    """The kind, DataTree and contents that `write_fit` was given."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"There is no saved fit at {path}.")
    try:
        tree = xr.load_datatree(path, engine="h5netcdf")
    except (OSError, KeyError, ValueError, RuntimeError) as error:
        raise InputError(f"{path} cannot be read as a saved fit: it is truncated, damaged or not netCDF.") from error
    if "bayescrime_format" not in tree.attrs:
        raise InputError(f"{path} is a netCDF file but not a fit saved by bayescrime.")
    if tree.attrs["bayescrime_format"] > FORMAT:
        raise InputError(
            f"{path} was saved in format {tree.attrs['bayescrime_format']} by a newer bayescrime "
            f"({tree.attrs['bayescrime_version']}). This one reads up to format {FORMAT}: upgrade it."
        )
    inputs = tree["inputs"]
    contents = json.loads(inputs.attrs["json"]) | {name: child.copy() for name, child in inputs.children.items()}
    for name, variable in inputs.data_vars.items():
        reader = {"geoparquet": gpd.read_parquet, "parquet": pd.read_parquet}.get(variable.attrs["form"])
        contents[name] = reader(io.BytesIO(variable.values.tobytes())) if reader else variable.values
    return str(tree.attrs["kind"]), tree.drop_nodes("inputs"), contents
