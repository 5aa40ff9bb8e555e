"""Jobs done in this process, in one process for each core, or on a Dask cluster."""

import atexit
import gc
import multiprocessing
import os
import signal
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from threading import Thread

from heartread.cohort.job import Job, Outcome, Settings, do, failure
from heartread.errors import InputError, check_extra

_QUEUED_PER_WORKER = 3
_MOST_WORKERS = 61 if sys.platform == "win32" else sys.maxsize  # Windows can wait for no more
_DIED = "{}: its worker died, perhaps for lack of memory. Try it alone."


def on_cores(jobs: Sequence[Job], settings: Settings, n_workers: int) -> Iterator[Outcome]:
    """In the order in which they finish."""
    if (n_workers := min(n_workers, len(jobs), _MOST_WORKERS)) <= 1:
        yield from (do(job, settings) for job in jobs)
        return
    waiting = deque(jobs)
    while waiting:
        suspects: deque[Job] = deque()
        yield from _until_one_dies(waiting, settings, n_workers, _QUEUED_PER_WORKER, suspects)
        while suspects:  # one at a time, to learn which of them it was
            died: deque[Job] = deque()
            yield from _until_one_dies(suspects, settings, 1, 1, died)
            for job in died:
                _check_workers_start()
                yield failure(job, _DIED.format(job))


def _until_one_dies(
    waiting: deque[Job], settings: Settings, n_workers: int, n_queued: int, lost: deque[Job]
) -> Iterator[Outcome]:
    pool = _pool(n_workers)
    running: dict[Future[Outcome], Job] = {}
    try:
        while waiting or running:
            while waiting and len(running) < n_queued * n_workers:
                future = pool.submit(do, waiting[0], settings)
                running[future] = waiting.popleft()
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield future.result()
                del running[future]
    except BrokenProcessPool:
        lost.extend(running.values())
    finally:
        pool.shutdown(wait=not running, cancel_futures=True)


def _pool(n_workers: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(n_workers, multiprocessing.get_context("spawn"), _follow_parent)


def _check_workers_start() -> None:
    with _pool(1) as pool:
        if pool.submit(int).exception():
            raise InputError(
                "worker processes cannot start. Each imports the main script, so make this call "
                'under `if __name__ == "__main__":`, or use `jobs=1`.'
            )


def _follow_parent() -> None:
    """A worker must not go on writing once the command has been killed."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    gc.freeze()  # or each collection would walk all that the libraries have loaded
    atexit.register(gc.unfreeze)  # nanobind modules report uncollected objects as leaks
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    Thread(target=watch, daemon=True).start()


def on_cluster(jobs: Sequence[Job], settings: Settings, scheduler: str) -> Iterator[Outcome]:
    """Dask gives a dead worker's jobs to others, and gives up on one that kills several."""
    check_extra("cluster", "distributed")
    from distributed import Client, KilledWorker, as_completed

    try:
        client = Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{scheduler}: no Dask scheduler answers ({error}). Start one.") from error
    with client:
        futures = client.map(do, jobs, settings=settings, pure=False)
        job_of = {future.key: job for future, job in zip(futures, jobs, strict=True)}
        for future in as_completed(futures, loop=client.loop):
            try:
                yield future.result()
            except KilledWorker:
                yield failure(job_of[future.key], _DIED.format(job_of[future.key]))
            future.release()
