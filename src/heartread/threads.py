"""Work on several cores at once. The graphs and NumPy let other threads run meanwhile."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice

_MOST_THREADS = 4  # any more would only wait for Python


def n_cores() -> int:
    return os.process_cpu_count() or 1


def side_by_side[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """As `map`, with a thread on each core. This thread draws the items, a few at a time."""
    rest, n_threads = iter(items), min(n_cores(), _MOST_THREADS)
    if len(firsts := list(islice(rest, n_threads))) < 2:
        yield from map(work, chain(firsts, rest))
        return
    with ThreadPoolExecutor(n_threads) as workers:
        yield from workers.map(work, chain(firsts, rest), buffersize=2 * n_threads)


def ahead[Item](items: Iterator[Item], count: int = 1) -> Iterator[Item]:
    """The same items, of which another thread makes `count` while the one before is in use."""
    with ThreadPoolExecutor(1) as worker:
        coming = deque(worker.submit(next, items, None) for _ in range(count))
        while (item := coming.popleft().result()) is not None:
            coming.append(worker.submit(next, items, None))
            yield item
