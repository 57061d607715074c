"""Many independent jobs at once, on this machine or on a cluster."""

from collections.abc import Callable, Iterable
from typing import Any

import joblib
from rich.console import Console
from rich.progress import track
from threadpoolctl import threadpool_limits


def run_jobs[T](
    function: Callable[..., T],
    jobs: Iterable[tuple[Any, ...]],
    *,
    n_jobs: int | None = None,
    progress: str | None = None,
) -> list[T]:
    """Call ``function(*job)`` for each job, and return the results in order.

    Each job runs its linear algebra on one thread. That keeps the workers from fighting over cores, and
    it makes the results the same, to the last bit, however many workers there are.

    Parameters
    ----------
    n_jobs
        Worker processes; -1 is one a core. ``None`` follows an enclosing ``joblib.parallel_config``, whose
        ``backend="dask"`` sends the jobs to a cluster, and otherwise runs them here, one after another.
    progress
        The label of a progress bar, or ``None`` for no bar.
    """
    calls = [joblib.delayed(_on_one_thread)(function, *job) for job in jobs]
    results = joblib.Parallel(n_jobs=n_jobs, return_as="generator")(calls)
    console = Console(stderr=True)
    return list(track(results, progress or "", len(calls), console=console, disable=progress is None))


def _on_one_thread[T](function: Callable[..., T], *job: Any) -> T:
    with threadpool_limits(1):
        return function(*job)
