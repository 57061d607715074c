"""Every notebook runs from top to bottom in an empty folder, and is stored fit to read."""

import json
import re
from pathlib import Path

import nbclient
import nbformat
import pytest

each_notebook = pytest.mark.parametrize(
    "path", sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem
)


@each_notebook
def test_it_runs(path, tmp_path):
    nbclient.execute(nbformat.read(path, as_version=4), cwd=tmp_path, kernel_name="python3", timeout=900)


@each_notebook
def test_it_is_stored_with_its_outputs(path):
    cells = [cell for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    outputs = [output for cell in cells for output in cell.outputs]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    for output in outputs:
        output.get("data", {}).pop("image/png", None)
    assert not re.findall(r"/(?:tmp|home|work|root|Users)/\S*|site-packages|Traceback", json.dumps(outputs))
    assert path.stat().st_size < 1_000_000
