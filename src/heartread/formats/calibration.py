"""Calibration pulses: rectangles that a recorder writes into its leads, which are no beats."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from heartread.arrays import Array
from heartread.recording import Recording, View

_GRID_HZ = 100
_EDGE, _LEVEL = 3, 4  # grid steps in which an edge is over, and that are level on either side
_LEVEL_SHARE = 0.15  # of the height: room for noise, ringing and the droop of a high-pass filter
_WIDTH_S = (0.07, 0.6)
_LEAST_MV, _LEAST_COUNTS = 0.2, 10
_IDLE_SHARE, _IDLE_S = 0.04, 1.0
_MARGIN_S = _WIDTH_S[1] + _IDLE_S + 0.2


def without_pulses(recording: Recording) -> Recording:
    """A view in which calibration pulses, and the idle line around them, are missing signal.

    Missing rather than flat, since a row of pulses would otherwise be a pause.
    """
    if isinstance(recording._reader, _WithoutPulses):
        return recording
    return recording.viewed(_WithoutPulses(recording))


class _WithoutPulses(View):
    def __call__(self, start: int, stop: int) -> Array:
        # The grid is tied to the recording's beginning, so that any range finds the same pulses.
        fs = self.source.fs
        stride, margin = round(fs / _GRID_HZ), round(_MARGIN_S * fs)
        first = max(start - margin, 0) // stride * stride
        samples = self.source.read(first, stop + margin)
        for pulse in _find_pulses(samples[::stride], fs / stride):
            if pulse.height >= _LEAST_COUNTS * self._resolution:
                samples[pulse.start * stride : pulse.stop * stride] = np.nan
        return samples[start - first : stop - first]

    @cached_property
    def _resolution(self) -> float:
        """In whole counts, the last bit of a silent heart's line makes rectangles too."""
        length = round(2 * self.source.fs)
        starts = np.linspace(0, max(self.source.n_samples - length, 0), 9).astype(int).tolist()
        probes = [self.source.read(at, at + length) for at in starts]
        steps = np.abs(np.concatenate([np.diff(probe, axis=0) for probe in probes]))
        return float(steps[steps > 0].min(initial=np.inf))


@dataclass(frozen=True)
class _Pulse:
    start: int
    stop: int
    height: float


def _find_pulses(grid: Array, fs: float) -> list[_Pulse]:
    """A steep edge, a level top and an edge of the same size back, in the leads together."""
    with np.errstate(invalid="ignore", over="ignore"):
        trace = grid @ np.ones(grid.shape[1], grid.dtype)
        if not np.isfinite(trace).all():
            trace = np.where(np.isfinite(grid), grid, 0).sum(axis=1)
        edges, rises = _edges(trace)
    widths = np.diff(edges) / fs
    returns = np.abs(rises[:-1] + rises[1:]) < 2 * _LEVEL_SHARE * np.abs(rises[:-1])
    pulses = []
    for at in np.flatnonzero(returns & (widths >= _WIDTH_S[0]) & (widths <= _WIDTH_S[1])):
        up, down = edges[at : at + 2]
        steps = np.abs(grid[up + _EDGE] - grid[up])
        height = np.fmax.reduce(steps)
        # One lead that hits its amplifier's limit must not cost the beats in the others.
        is_shared = 2 * np.sum(steps > height / 4) > np.isfinite(steps).sum()
        # In each lead, since the sum could hide a beat in one of them.
        jitter = np.fmax.reduce(np.abs(np.diff(grid[up + _EDGE : down + 1], axis=0)), axis=None)
        if is_shared and height >= _LEAST_MV and jitter < _LEVEL_SHARE * height:
            reach, end = round(_IDLE_S * fs), down + _EDGE
            before = _idle_length(grid[max(up - reach, 0) : up + 1][::-1], height)
            after = _idle_length(grid[end : end + reach], height)
            pulses.append(_Pulse(up + 1 - before, end + after, float(height)))
    return pulses


def _edges(trace: Array) -> tuple[Array, Array]:
    """Where the trace steps from one level to another, and by how much."""
    rises = trace[_EDGE:] - trace[:-_EDGE]
    at = np.flatnonzero(np.abs(rises) >= _LEAST_MV)
    # Nearly all go at a glance at the farthest of the samples that must be level.
    for near, far in ((0, -_LEVEL), (_EDGE, _EDGE + _LEVEL)):
        drift = trace.take(at + far, mode="clip") - trace[at + near]
        at = at[np.abs(drift) < _LEVEL_SHARE * np.abs(rises[at])]
    for offsets in (np.arange(-_LEVEL, 1), np.arange(_EDGE, _EDGE + _LEVEL + 1)):
        spread = np.ptp(trace.take(at[:, None] + offsets, mode="clip"), axis=1)
        at = at[spread < _LEVEL_SHARE * np.abs(rises[at])]
    # A sharp edge is found from several places; the middle one leaves room on both sides.
    firsts = np.flatnonzero(np.diff(at, prepend=-_EDGE) >= _EDGE)
    at = at[(firsts + np.append(firsts[1:], len(at))[: len(firsts)] - 1) // 2]
    return at, rises[at]


def _idle_length(grid: Array, height: float) -> int:
    moved = (np.abs(grid - grid[0]) > _IDLE_SHARE * height).any(axis=1)
    return int(moved.argmax()) if moved.any() else len(grid)
