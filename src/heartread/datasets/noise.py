"""The MIT-BIH Noise Stress Test Database: real noise, and its definition of signal-to-noise."""

from pathlib import Path

import numpy as np
from scipy.stats import trim_mean

from heartread.arrays import Array
from heartread.datasets.annotated import Reference
from heartread.datasets.splits import NOISE_TRAIN_S, database_folder
from heartread.formats import read

NOISE_RECORDS = ("bw", "em", "ma")
NOISE_FS = 360
_MEASURED = 300  # beats of the ECG, and seconds of the noise


def read_noise(root: Path, name: str, *, test: bool) -> Array:
    """The training or the test half of a noise record, as `(time, 2)` at NOISE_FS."""
    recording = read(database_folder(root, "nstdb") / f"{name}.hea")
    split = NOISE_TRAIN_S * NOISE_FS
    return recording.read(split) if test else recording.read(0, split)


def add_noise(samples: Array, reference: Reference, noise: Array, snr_db: float) -> Array:
    """Noise, repeated over all of a `(time, 2)` ECG at NOISE_FS, at `snr_db` in each lead.

    As in WFDB's `nst`, signal power is an eighth of the squared peak-to-peak size of normal QRS
    complexes, noise power is the squared RMS of one-second pieces about their own means, and
    each size is a mean of the first 300 without the top and bottom 5 %.
    """
    reach = round(0.05 * NOISE_FS)
    normal = np.isin(reference.symbols, list("NLRBAaJSjen"))
    times = reference.times[normal] if normal.any() else reference.times
    centres = np.round(times[:_MEASURED] * NOISE_FS).astype(int)
    complexes = samples.take(centres[:, None] + np.arange(-reach, reach + 1), axis=0, mode="clip")
    signal_power = trim_mean(np.ptp(complexes, axis=1), 0.05) ** 2 / 8
    seconds = noise[: _MEASURED * NOISE_FS].reshape(_MEASURED, NOISE_FS, -1)
    noise_power = trim_mean(seconds.std(axis=1), 0.05) ** 2
    gain = np.sqrt(signal_power / noise_power / 10 ** (snr_db / 10))
    # Mirrored, so that the joins add no step.
    repeated = np.pad(noise, [(0, max(len(samples) - len(noise), 0)), (0, 0)], mode="reflect")
    noisy: Array = samples + gain * repeated[: len(samples)]
    return noisy
