"""Writing a file whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def whole_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path to write to, and move the result to `path` if the block succeeds.

    After an error or Ctrl-C, an earlier file at `path` is untouched. The temporary path has the same name
    as `path`, because writers choose formats and layer names by it. Files written beside it, such as a
    shapefile's companions, move with it. A file that is replaced keeps its permissions.
    """
    target = Path(path).expanduser().resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".writing-") as folder:
        yield Path(folder) / target.name
        for written in Path(folder).iterdir():
            with written.open("r+b") as file:
                os.fsync(file.fileno())
            final = target.with_name(written.name)
            if final.exists():
                shutil.copymode(final, written)
            written.replace(final)
