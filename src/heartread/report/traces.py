"""Signal as it is drawn: thinned, scaled, and as SVG paths in millimetres."""

import numpy as np

from heartread.arrays import Array, runs
from heartread.recording import Recording

MM_PER_S = 25
BEFORE_S, AFTER_S = 0.4, 0.55
"""Around the QRS, where one beat is drawn."""
STANDARD_GAIN = 10
"""In mm/mV."""
MARGIN_MM = 10
"""Left of the signal, for the calibration pulse."""
SMALL_MV = 0.3
_BEAT_POINTS = 150
_ONE_READ_S = 30


def envelope(samples: Array, n_points: int) -> tuple[Array, Array]:
    """At most about `n_points` rows that keep every peak, and their places among `samples`."""
    size = 2 * len(samples) // n_points
    if size <= 2:
        return np.arange(len(samples)), samples
    starts = np.arange(0, len(samples), size)
    low, high = np.fmin.reduceat(samples, starts), np.fmax.reduceat(samples, starts)
    rising = samples[np.minimum(starts + size, len(samples)) - 1] >= samples[starts]
    pairs = np.stack([np.where(rising, low, high), np.where(rising, high, low)], axis=1)
    return np.add.outer(starts, [size / 4, 3 * size / 4]).ravel(), pairs.reshape(-1, low.shape[1])


def beat_waves(recording: Recording, times: Array, leads: list[int]) -> Array:
    """`(beats, time, leads)` from BEFORE_S to AFTER_S, about their own baselines."""
    before, length = round(BEFORE_S * recording.fs), round((BEFORE_S + AFTER_S) * recording.fs)
    waves = np.full((len(times), length, len(leads)), np.nan)
    starts, order = np.round(times * recording.fs).astype(int) - before, times.argsort()
    for near in np.split(order, np.flatnonzero(np.diff(times[order]) > _ONE_READ_S) + 1):
        first = max(starts[near[0]], 0)
        samples = recording.read(first, starts[near[-1]] + length)
        for at in near:
            piece = samples[max(starts[at] - first, 0) : starts[at] - first + length, leads]
            waves[at, max(-starts[at], 0) :][: len(piece)] = piece
    waves = waves[:, :: max(length // _BEAT_POINTS, 1)]
    waves[~np.isfinite(waves)] = np.nan
    return np.asarray(waves - known_median(waves, axis=1)[:, None])


def known_median(values: Array, axis: int) -> Array:
    """Of what is not NaN. NumPy's own is slow for many short rows, and warns of empty ones."""
    n_known = np.count_nonzero(values == values, axis=axis, keepdims=True)
    middle = np.concatenate([(n_known - 1) // 2, n_known // 2], axis=axis)
    return np.asarray(np.take_along_axis(np.sort(values, axis=axis), middle, axis).mean(axis=axis))


def extent(signal: Array, left_out: float = 0.002) -> tuple[float, float]:
    """The lowest and highest value, without the share `left_out` at each end, as spikes are."""
    if not (valid := np.isfinite(signal)).any():
        return 0.0, 0.0
    ordered, n_out = np.sort(signal[valid]), int(left_out * np.count_nonzero(valid))
    return float(ordered[n_out]), float(ordered[-1 - n_out])


def gain_for(size_mv: float, height_mm: float, may_enlarge: bool = False) -> float:
    """The standard gain, or else the first half or quarter of it at which the signal fits."""
    gain: float | None
    if may_enlarge and 0 < size_mv < SMALL_MV:
        gain = next((gain for gain in (20, 40) if size_mv * gain >= 3), None)
    else:
        gain = next((gain for gain in (10, 5, 2.5) if size_mv * gain <= height_mm), None)
    return gain or float(f"{0.6 * height_mm / size_mv:.1g}")  # as when the unit is wrong


def grid_path(width_mm: float, height_mm: float, step_mm: int) -> str:
    """The lines of ECG paper. A pattern would be shorter, but browsers print it as a blur."""
    across, down = f"{width_mm:g}", f"{height_mm:g}"
    upright = f"m{step_mm}-{down}v{down}" * int(width_mm // step_mm)
    level = f"m-{across} {step_mm}h{across}" * int(height_mm // step_mm)
    return f"M0 0v{down}{upright}M0 0h{across}{level}"


def broken_path(x: Array, y: Array) -> str:
    if np.isfinite(y).all() and len(y):
        return svg_path(x, y)
    pieces = (slice(*bounds) for bounds in zip(*runs(np.isfinite(y)), strict=True))
    return "".join(svg_path(x[piece], y[piece]) for piece in pieces)


def svg_path(x: Array, y: Array) -> str:
    """Through points given in millimetres; written in tenths, as steps, which is short."""
    points = np.round(10 * np.column_stack([x, y])).astype(int)
    steps = repr(np.diff(points, axis=0).ravel().tolist())[1:-1].replace(",", "")
    return f"M{points[0, 0]} {points[0, 1]}l0 0 {steps}"
