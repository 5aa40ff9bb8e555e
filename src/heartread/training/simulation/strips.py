"""Resting twelve-lead strips with beats located by rule, where all leads leave no doubt."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from scipy.signal import find_peaks

from heartread.arrays import Array
from heartread.datasets.ptbxl import ptbxl_records
from heartread.datasets.splits import PTBXL_TRAIN_FOLDS, database_folder
from heartread.formats import read
from heartread.signal.conditioning import BEAT_FS, condition


@dataclass(frozen=True)
class RestingEcg:
    signal: Array
    """Conditioned `(time, 12)`."""
    positions: Array
    statements: frozenset[str]
    patient: int


def training_strips(root: Path) -> list[RestingEcg]:
    strips = []
    for record in ptbxl_records(database_folder(root, "ptbxl"), PTBXL_TRAIN_FOLDS):
        recording = read(record.header)
        signal, _ = condition(recording.read(), recording.fs)
        positions = locate_beats(signal)
        if positions is not None:
            strips.append(
                RestingEcg(signal.astype(np.float16), positions, record.statements, record.patient)
            )
    return strips


def spatial_speed(signal: Array) -> Array:
    speed: Array = np.linalg.norm(np.gradient(signal, axis=0), axis=1)
    return speed


def locate_beats(signal: Array) -> Array | None:
    """Fractional QRS positions; None if any deflection could be read either way."""
    envelope = uniform_filter1d(spatial_speed(signal), 11)
    peaks, _ = find_peaks(np.pad(envelope, 1), distance=0.2 * BEAT_FS)
    peaks -= 1
    heights = envelope[peaks] / np.quantile(envelope, 0.96)
    beats = peaks[heights > 0.55]
    if (
        len(beats) < 4
        or not 0.27 * BEAT_FS < np.diff(beats).min() <= np.diff(beats).max() < 3 * BEAT_FS
    ):
        return None
    lesser = peaks[(heights > 0.33) & (heights <= 0.55)]
    since_beat = lesser - np.append(-BEAT_FS, beats)[np.searchsorted(beats, lesser)]
    if (since_beat > 0.4 * BEAT_FS).any():  # sooner than that, it is a T wave
        return None
    around = np.clip(beats[:, None] + np.arange(-9, 10), 0, len(signal) - 1)
    # A sharpened centroid sits on the main peak, yet does not jump between two of equal height.
    # Smoothing keeps it off a pacing spike.
    weights = np.square(gaussian_filter1d(signal, 1.2, axis=0)[around]).sum(axis=2) ** 2 + 1e-12
    positions: Array = (weights * around).sum(axis=1) / weights.sum(axis=1)
    return positions
