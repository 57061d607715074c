import pytest

from bayescrime.io import whole_file


def test_an_interrupted_write_leaves_the_earlier_file_and_nothing_else(tmp_path):
    def write_half():
        with whole_file(target) as path:
            path.write_text("ha")
            raise KeyboardInterrupt

    target = tmp_path / "fit.nc"
    target.write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert target.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [target]


def test_a_replaced_file_stays_private_and_companions_move_too(tmp_path):
    target = tmp_path / "map.shp"
    target.touch(0o600)
    with whole_file(target) as path:
        path.write_text("new")
        path.with_suffix(".dbf").write_text("columns")
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o600)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["map.dbf", "map.shp"]
