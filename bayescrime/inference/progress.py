"""One progress bar for terminals and Jupyter."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

Advance = Callable[..., None]


@contextmanager
def progress_bar(label: str, show: bool) -> Iterator[Advance]:
    """Yield `advance(done, total)`. Where no bar can be drawn, as in a log file, one line names the step."""
    console = Console(stderr=True)
    live = show and (console.is_terminal or console.is_jupyter)
    if show and not live:
        console.print(f"{label}...", markup=False, highlight=False)
    columns = TextColumn(label, markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, disable=not live, transient=True, refresh_per_second=4) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
