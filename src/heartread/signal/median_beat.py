"""A resting ECG taken apart: its typical beat, what that leaves unexplained, and its timing.

Signals are `(leads, time)` at FINE_FS, and positions are those of the QRS complexes in them.
"""

import numpy as np

from heartread.arrays import Array
from heartread.signal.resting import FINE, FINE_FS

BEFORE, AFTER = round(0.44 * FINE_FS), round(0.68 * FINE_FS)
_QRS = np.arange(-40, 41, 2)
_ALIKE = 0.8
_P_WAVE_REACH = round(0.3 * FINE_FS)


def typical_beats(signal: Array, positions: Array) -> Array:
    """Flags the beats of the prevailing shape. Early ones count less, to settle bigeminy."""
    complexes = signal.take(positions[:, None] + _QRS, axis=1, mode="clip").swapaxes(0, 1)
    shapes = (complexes - complexes.mean(axis=-1, keepdims=True)).reshape(len(positions), -1)
    products = shapes @ shapes.T
    energy = np.diag(products)
    likeness = 2 * products / (energy[:, None] + energy + 1e-9)
    intervals = np.diff(positions)
    usual = np.median(intervals)
    votes = np.minimum(np.append(usual, intervals) / usual, 1.2) ** 2
    centre = (np.clip(likeness - _ALIKE, 0, None) @ votes).argmax()
    typical: Array = likeness[centre] > _ALIKE
    typical[centre] = True
    return typical


def median_beat(signal: Array, positions: Array, earlier: int = 0) -> Array:
    """`(leads, earlier + BEFORE + AFTER)`, from the beats wholly inside if there are enough."""
    inside = (positions >= BEFORE) & (positions + AFTER <= signal.shape[1])
    chosen = positions[inside] if inside.sum() >= 3 else positions
    offsets = np.arange(-earlier - BEFORE, AFTER)
    windows = signal.take(offsets[:, None] + chosen, axis=1, mode="clip")
    windows -= windows[:, earlier:].mean(axis=1, keepdims=True)
    windows.sort()
    # The mean of the middle half: as blind to outliers as a median needs to be, and smoother.
    trimmed = (len(chosen) + 1) // 4
    beat: Array = windows[..., trimmed : len(chosen) - trimmed].mean(axis=-1)
    return beat


def beat_phase(positions: Array, length: int) -> tuple[Array, Array]:
    """For every FINE-th sample, the beat that it belongs to and its place in the median beat."""
    samples = np.arange(0, length, FINE)
    starts = positions[1:] - np.minimum(0.35 * np.diff(positions), _P_WAVE_REACH)
    owner = np.searchsorted(starts, samples)
    return owner, np.clip(samples - positions[owner] + BEFORE, 0, BEFORE + AFTER - 1)


def timing(positions: Array, owner: Array, phase: Array) -> Array:
    """Three rows at RESTING_FS: a mark on each QRS, its log interval, and how that changed."""
    logs = np.log(np.diff(positions) / FINE_FS)
    intervals = np.append(np.median(logs), logs)
    changes = np.diff(logs, prepend=[logs[0]] * 2)
    marks = np.clip(1 - np.abs(phase - BEFORE) / (4 * FINE), 0, None)
    return np.stack([marks, intervals[owner], np.arcsinh(15 * changes)[owner] / 2])
