"""Overlapping windows on a stream, so that results do not depend on where it was cut."""

from dataclasses import dataclass

import numpy as np

from heartread.arrays import Array


@dataclass(frozen=True)
class Window:
    """`data[start:stop]` is new; the rest is context. `data[0]` is item `origin` of the stream."""

    data: Array
    start: int
    stop: int
    origin: int


class SlidingWindow:
    """Hands out each item once, in whole steps, with context wherever the stream has any."""

    def __init__(self, before: int, after: int, step: int = 1) -> None:
        self._before, self._after, self._step = before, after, step
        self._held: Array | None = None
        self._origin = 0
        self._done = 0

    def push(
        self, items: Array, last: bool = False, provisional: Array | None = None
    ) -> Window | None:
        """`provisional` items seem to follow. They are context for this window, and not kept."""
        data = items if self._held is None else np.concatenate([self._held, items])
        n_steps = (len(data) - self._after - self._done) // self._step
        stop = len(data) if last else self._done + n_steps * self._step
        if stop <= self._done:
            self._held = data.copy(order="K") if data is items else data
            return None
        seen = (
            data
            if provisional is None or not len(provisional)
            else np.concatenate([data, provisional])
        )
        window = Window(seen, self._done, stop, self._origin)
        dropped = max(stop - self._before, 0)
        self._held = data[dropped:].copy(order="K")
        self._origin += dropped
        self._done = stop - dropped
        return window

    def reflected(self, window: Window) -> Array:
        """The new items with exactly the context asked for, mirrored at the stream's ends."""
        data = window.data[: window.stop + self._after]
        missing = (self._before - window.start, window.stop + self._after - len(data))
        if not any(missing):
            return data
        if max(missing) < len(data):  # as below, in a quarter of the time
            return np.concatenate(
                [data[missing[0] : 0 : -1], data, data[-2 : -2 - missing[1] : -1]]
            )
        return np.pad(data, [missing] + [(0, 0)] * (data.ndim - 1), mode="reflect")
