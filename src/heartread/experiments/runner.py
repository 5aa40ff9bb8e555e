"""Where an experiment runs: its data, its saved work, and its share of the processor."""

import multiprocessing
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import torch

from heartread.errors import InputError
from heartread.networks.registry import load_plugin
from heartread.threads import n_cores

Show = Callable[[str, int, int], None]


@dataclass(frozen=True)
class ExperimentOptions:
    root: Path
    """Holds the databases."""
    work: Path
    """Holds prepared signals and checkpoints, which later runs take up."""
    effort: float = 1.0
    """Multiplies the number of steps of every run."""
    n_seeds: int = 3
    jobs: int | None = None
    only: tuple[str, ...] = ()
    more_networks: tuple[str, ...] = ()
    """To compare with the paper's, by their registered names."""
    plugins: tuple[Path, ...] = ()
    """The files that register those, which each worker must load again."""

    @property
    def seeds(self) -> range:
        return range(self.n_seeds)

    def steps(self, usual: int) -> int:
        return max(round(usual * self.effort), 1)

    def chosen[T](self, rows: dict[str, T]) -> dict[str, T]:
        """The rows that the user asked for."""
        names = {name.casefold(): name for name in rows}
        if unknown := [name for name in self.only if name.casefold() not in names]:
            raise InputError(f"no row is called {unknown[0]!r}. Choose from {', '.join(rows)}.")
        wanted = {names[name.casefold()] for name in self.only}
        return {name: row for name, row in rows.items() if name in wanted or not wanted}


class Run(Protocol):
    def result(self, options: ExperimentOptions) -> object:
        """Do the work and leave it in `options.work`, or take up what is there already."""


def run_all(title: str, runs: Iterable[Run], options: ExperimentOptions, show: Show) -> None:
    """Networks this small train faster side by side, on one thread each, than one at a time."""
    distinct: Sequence[Run] = list(dict.fromkeys(runs))
    workers = min(options.jobs or n_cores(), len(distinct))
    if workers <= 1 or torch.accelerator.is_available():
        for done, run in enumerate(distinct, 1):
            run.result(options)
            show(title, done, len(distinct))
        return
    pool = ProcessPoolExecutor(
        workers, multiprocessing.get_context("spawn"), torch.set_num_threads, (1,)
    )
    try:
        futures = [pool.submit(_in_worker, run, options) for run in distinct]
        for done, future in enumerate(as_completed(futures), 1):
            future.result()
            show(title, done, len(distinct))
    finally:
        pool.shutdown(cancel_futures=True)


def _in_worker(run: Run, options: ExperimentOptions) -> None:
    for plugin in options.plugins:
        load_plugin(plugin)
    run.result(options)
